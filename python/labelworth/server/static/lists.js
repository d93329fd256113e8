// Lists of items to pick from: a search of the pool, earlier labels, and likely label errors.

/** @import { LikelyMistake, Row } from "./types" */
/** @import { Session } from "./session.js" */
/** @import { Child } from "./types" */
import { contents, direction } from "./contents.js";
import { button, dialog, fill, h, kbd, keyName, keyText } from "./dom.js";
import { counted, labelText, sentence } from "./format.js";

const BATCH = 40;
const FILTERS = ["labelled", "mine", "flagged", "disputed", "skipped", "noted"];
const SYNTAX = [
  ['refund "too late"', "words and phrases"],
  ["COLUMN:TEXT", "a column that holds a text; also COLUMN=TEXT, COLUMN>10, COLUMN<=10"],
  ["label:NAME", "items with that label; is:unlabelled for those with none"],
  ["predicted:NAME", "unlabelled items for which the model predicts that label"],
  ["like:ID", "the items most like that one"],
];

/** @typedef {{row: Row, word?: number | null, remark?: string}} Entry */
/** @typedef {(index: number, word?: number | null) => Promise<void>} Open */

/** The words with their tags. @param {string[]} words @param {(string | null)[]} tags */
function tagged(words, tags) {
  const shown = words.slice(0, 80).map((word, at) => {
    const tag = tags[at] && tags[at] !== "O" ? h("sub", {}, tags[at]) : null;
    return [word, tag, " "];
  });
  return h("span", { class: "prose" }, h("span", { dir: direction(words.join(" ")) }, shown));
}

class ItemList {
  status = h("p", { class: "dim", role: "status" });
  rows = h("ul", { class: "rows" });
  #more = button({ hidden: true }, () => this.#load(), "Show more");
  /** @type {(offset: number) => Promise<Entry[]>} */
  #source = async () => [];
  /** Requests wait for each other, since the model takes one at a time from each person. */
  #line = Promise.resolve();

  /** @param {Session} session @param {string} title @param {Open} open @param {Child} head */
  constructor(session, title, open, head) {
    this.session = session;
    this.open = open;
    /** More buttons for each row. @type {(row: Row) => Child} */
    this.extra = () => null;
    this.dialog = dialog(title, [head, this.status, this.rows, this.#more], "wide");
    this.dialog.addEventListener("keydown", (event) => this.#move(event));
  }

  /** Show a failure in the list, and otherwise close it. @param {() => Promise<void>} action */
  async attempt(action) {
    try {
      await action();
      this.dialog.close();
    } catch (error) {
      fill(this.status, h("span", { class: "bad" }, sentence(error)));
    }
  }

  /** @param {(offset: number) => Promise<Entry[]>} source */
  show(source) {
    this.#source = source;
    this.#load(true);
  }

  #load(afresh = false) {
    const source = this.#source;
    fill(this.status, "Searching…");
    this.#line = this.#line.then(async () => {
      if (source !== this.#source) return;
      try {
        const entries = await source(afresh ? 0 : this.rows.children.length);
        if (afresh) fill(this.rows);
        this.rows.append(...entries.map((entry) => this.#row(entry)));
        const count = this.rows.children.length;
        this.#more.hidden = entries.length < BATCH;
        const found = `${this.#more.hidden ? "" : "The first "}${counted(count, "item")}`;
        fill(this.status, count ? found : "Nothing matches.");
      } catch (error) {
        fill(this.rows);
        fill(this.status, h("span", { class: "bad" }, sentence(error)));
      }
    });
  }

  /** @param {Entry} entry */
  #row({ row, word, remark }) {
    const tags = row.words && row.label != null && tagged(row.words, row.label);
    const marks = [remark, row.flagged && "flagged", row.disputed && "disputed"].filter(Boolean);
    const head = h(
      "span",
      { class: "row-head" },
      h("bdi", { class: "dim" }, row.id),
      row.label != null && !tags && h("bdi", { class: "badge" }, labelText(row.label)),
      marks.map((mark) => h("span", { class: "badge warn" }, mark)),
      h("bdi", { class: "dim" }, row.annotators.join(", ")),
    );
    const text = tags || contents({ ...row, text: row.text.slice(0, 400) }, this.session, true);
    const open = () => this.attempt(() => this.open(row.index, word));
    return h("li", {}, button({ class: "row" }, open, head, text), this.extra(row));
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by || event.target instanceof HTMLSelectElement) return;
    const stops = [...this.dialog.querySelectorAll("input, .row")];
    const next = stops[stops.indexOf(document.activeElement ?? this.dialog) + by];
    if (next instanceof HTMLElement) next.focus();
    event.preventDefault();
  }
}

/** @param {Row[]} rows */
const asEntries = (rows) => rows.map((row) => ({ row }));

/**
 * @param {Session} session @param {Open} open
 * @param {(indices: number[]) => Promise<void>} openPage @param {string[]} pageKeys
 */
export function searchPool(session, open, openPage, pageKeys) {
  const input = h("input", { type: "search", "aria-label": "Search", maxlength: 900, dir: "auto" });
  const search = () => {
    const text = input.value;
    help.hidden = true;
    list.show(async (offset) =>
      asEntries(await session.get("search", { text, limit: BATCH, offset })),
    );
  };
  const together = () =>
    list.attempt(async () => {
      /** @type {Row[]} */
      const rows = await session.get("search", { text: `is:unlabelled ${input.value}` });
      await openPage(rows.map((row) => row.index));
    });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    search();
  };
  const keys = pageKeys.filter((key) => key.length > 1);
  const form = h(
    "form",
    { class: "bar", onsubmit },
    input,
    h("button", { class: "primary" }, "Search"),
    !session.info.no_pages && button({}, together, "Label together", kbd(keyText(keys[0]))),
  );
  const terms = SYNTAX.map(([term, text]) => [h("dt", {}, h("code", {}, term)), h("dd", {}, text)]);
  const help = h("dl", { class: "pairs" }, terms);
  const list = new ItemList(session, "Search all items", open, [form, help]);
  list.extra = (row) => {
    const alike = () => {
      input.value = `like:"${row.id}"`;
      input.focus();
      search();
    };
    return button({ class: "quiet", "aria-label": `More like ${row.id}` }, alike, "More like this");
  };
  list.dialog.addEventListener("keydown", (event) => {
    if (!keys.includes(keyName(event))) return;
    event.preventDefault();
    together();
  });
  return list.dialog;
}

/** @param {Session} session @param {Open} open */
export function earlierLabels(session, open) {
  const load = () => {
    const query = { search: input.value, only: only.value, label: label.value, limit: BATCH };
    list.show(async (offset) => asEntries(await session.get("items", { ...query, offset })));
  };
  const input = h("input", {
    type: "search",
    "aria-label": "Words or an id",
    placeholder: "Words or an id",
    maxlength: 1000,
    oninput: load,
  });
  const option = (/** @type {string} */ value) => h("option", { value }, value || "any label");
  const filters = session.info.role === "annotator" ? ["mine", "skipped"] : FILTERS;
  const names = ["", ...session.info.labels.map((each) => each.name)];
  const only = h("select", { "aria-label": "Which items", onchange: load }, filters.map(option));
  const label = h("select", { "aria-label": "Label", onchange: load }, names.map(option));
  const head = h("div", { class: "bar" }, input, only, names.length > 1 && label);
  const list = new ItemList(session, "Earlier labels", open, head);
  load();
  return list.dialog;
}

/** @param {Session} session @param {Open} open */
export function labelErrors(session, open) {
  const head = h("p", {}, "The labels most likely to be wrong. The model may be wrong instead.");
  const list = new ItemList(session, "Likely label errors", open, head);
  list.show(async () => {
    /** @type {LikelyMistake[]} */
    const mistakes = await session.get("mistakes");
    return mistakes.map(({ row, position, given, likely }) => ({
      row,
      word: position,
      remark: `${given}, or perhaps ${likely}`,
    }));
  });
  return list.dialog;
}
