// Small dialogs: a question, the commands, the help, and why an item was chosen.

/** @import { Command, LabelSet, ProjectInfo, Reasons, Tree } from "./types" */
import { button, dialog, fill, h, kbd, keyText } from "./dom.js";
import { money, percent, sentence } from "./format.js";

const MOVING = [
  ["Arrows, Home, End", "Move between words; or click one"],
  ["Shift+letter", "Jump to the next word that begins with that letter"],
];
const LABELLING = {
  class: [
    ["A label's key", "Save that label and move on; or click it"],
    ["← →", "Highlight another label"],
  ],
  several: [
    ["A label's key", "Turn that label on or off; or click it"],
    ["← →, Space", "Highlight a label, and turn it on or off"],
    ["Delete", "Turn all off. Accepting that says that none applies"],
  ],
  number: [
    ["Digits", "Type the number. If every answer is one digit, it is saved at once"],
    ["← →", "Move it by a step"],
  ],
  tags: [
    ["A label's key", "Tag the word and move to the next"],
    ...MOVING,
    ["Shift+← →", "Select several words to tag at once; or drag"],
    ["Backspace", "Put the suggested tag back"],
  ],
  spans: [
    ["A type's key", "Make the selection a span, or change this span's type"],
    ["Shift+← →", "Select words; or Space and then the arrows; or drag"],
    ...MOVING,
    ["Backspace", "Remove the span"],
  ],
};

/**
 * Ask for one line. If `use` throws, the dialog shows why and stays.
 * @param {string} title @param {string} hint @param {(text: string) => unknown} use
 */
export function ask(title, hint, use, value = "") {
  const input = h("input", { value, maxlength: 10_000, dir: "auto", autocomplete: "off" });
  const problem = h("p", { class: "bad", role: "alert" });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      const waiting = use(input.value.trim());
      if (waiting instanceof Promise) await waiting;
      element.close();
    } catch (error) {
      fill(problem, sentence(error));
    }
  };
  const save = h("button", { class: "primary" }, "Save", kbd("Enter"));
  const form = h("form", { class: "stack", onsubmit }, h("label", {}, hint, input), problem, save);
  const element = dialog(title, form);
  return element;
}

/** @param {Command[]} commands @param {(id: string) => void} run */
export function palette(commands, run) {
  const list = h("div", { class: "commands" });
  const draw = () => {
    const wanted = input.value.toLowerCase();
    const fits = (/** @type {string} */ text) => text.toLowerCase().includes(wanted);
    const found = new Set([
      ...commands.filter((x) => fits(x.title)),
      ...commands.filter((x) => fits(x.help)),
    ]);
    const buttons = [...found].map(({ id, title, help, keys }) => {
      const choose = () => {
        element.close();
        run(id);
      };
      const text = h("span", {}, h("b", {}, title), " ", h("span", { class: "dim" }, help));
      return button({ class: "quiet" }, choose, text, kbd(keyText(keys.split(" ")[0])));
    });
    fill(list, buttons);
  };
  const input = h("input", { type: "search", "aria-label": "Find a command", oninput: draw });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    list.querySelector("button")?.click();
  };
  const element = dialog("Commands", [h("form", { class: "bar", onsubmit }, input), list]);
  draw();
  return element;
}

/** @param {ProjectInfo} info @param {LabelSet} labelSet @param {Command[]} commands */
export function help(info, { labels, keys }, commands) {
  /** @param {string} title @param {string[][]} rows */
  const table = (title, rows) => {
    const pairs = rows.map(([key, text]) => [h("dt", {}, key), h("dd", { dir: "auto" }, text)]);
    return rows.length ? [h("h3", {}, title), h("dl", { class: "pairs" }, pairs)] : null;
  };
  const keyOf = new Map(Object.entries(keys));
  const page = info.no_pages ? [] : [["An item's key", "On a page, take it out or put it back"]];
  const meanings = labels.map((x) => [`${keyOf.get(x.name) ?? ""} ${x.name}`, x.description]);
  const written = commands.map((x) => [x.keys.split(" ").map(keyText).join(", "), x.help]);
  const tables = [
    table("Labelling", [...LABELLING[info.kind], ...page]),
    table("Commands", written),
    table("Labels", meanings),
  ];
  return dialog("Help", tables, "wide");
}

/** @param {ProjectInfo} info @param {Promise<Reasons>} coming @param {boolean} valueIsKnown */
export function reasons(info, coming, valueIsKnown) {
  const body = h("div", {}, h("p", { class: "dim" }, "Computing…"));
  const inMoney = info.is_paid && info.value_is_money && valueIsKnown;
  coming.then(
    ({ value, effects }) => {
      const rows = effects.map(({ id, text, word, now, then, if_labelled, gain }) => {
        const worth = inMoney ? `+${money(gain, info.currency)}` : value && percent(gain / value);
        const change = [word && `${word}: `, `${now} → `, h("b", {}, then)];
        const head = [change, ` if the answer here is ${if_labelled} `];
        return h(
          "li",
          { class: "effect" },
          h("p", {}, head, worth ? h("span", { class: "badge" }, worth) : null),
          h("p", { class: "dim", dir: "auto" }, `${id}: ${text.slice(0, 400)}`),
        );
      });
      const lead = effects.length
        ? "The decisions that this label could change, with their shares of its value."
        : "No single answer here would change a decision yet.";
      const gain = inMoney && `Expected gain ${money(value, info.currency)}. `;
      fill(body, h("p", {}, gain, lead), h("ul", { class: "rows" }, rows));
    },
    (error) => fill(body, h("p", { class: "bad" }, sentence(error))),
  );
  return dialog("Why this item?", body, "wide");
}

/** The server's tree of the guidelines' Markdown. @param {Tree} node @returns {Node | string} */
export function markdown(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  // The panel has a heading of its own, so the file's come below it.
  const name = tag.replace(/^h([1-6])$/, (_, level) => `h${Math.min(Number(level) + 2, 6)}`);
  const own = tag === "a" ? { target: "_blank", rel: "noopener noreferrer" } : { dir: "auto" };
  return h(/** @type {"div"} */ (name), { ...attributes, ...own }, children.map(markdown));
}
