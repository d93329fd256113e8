// What stands around the item: its heading and notes, others' answers, and the side panel.

/** @import { Assignment, EditorContext, Label, Row } from "./types" */
/** @import { Session } from "./session.js" */
import { direction } from "./contents.js";
import { button, h } from "./dom.js";
import { counted, duration, labelText, money, qualityText, whole } from "./format.js";
import { differing, WordsView } from "./words.js";

/** @param {Assignment} item */
export function heading(item) {
  const badges = [
    item.purpose === "review" && (item.to_review ? `Review, ${item.to_review} to go` : "Review"),
    item.purpose === "correction" && "Correcting",
    item.positions && `Only the underlined ${item.positions.length > 1 ? "words" : "word"}`,
    item.shown == null && !item.items.length && "No suggestion",
    item.unpaid && "Unpaid: the budget is spent",
    item.flagged && "Flagged",
  ];
  // A photo's folder may be a label that the annotator is not to be swayed by.
  const id = item.has_image ? item.id.split("/").at(-1) : item.id;
  const name = item.items.length ? `A page of ${counted(item.items.length, "item")}` : id;
  return [
    h("h2", {}, h("bdi", {}, name)),
    badges.map((text) => text && h("span", { class: "badge" }, text)),
  ];
}

/** @param {Assignment} item */
export function notes(item) {
  return item.notes.map(({ annotator, text, flag }) =>
    h(
      "p",
      { class: flag ? "note flag" : "note" },
      h("b", {}, h("bdi", {}, annotator), flag ? " flagged this" : " noted", text && ": "),
      h("bdi", {}, text),
    ),
  );
}

/** @param {Row[]} rows */
export function neighbours(rows) {
  return rows.map(({ text }) =>
    h("p", { class: "neighbour", dir: direction(text) }, text.slice(0, 400)),
  );
}

/** Everyone's answers side by side. @param {Assignment} item @param {EditorContext} context @param {(label: Label) => void} use */
export function answers(item, context, use) {
  const differ = new Set(item.words ? differing(item) : []);
  const shown = (/** @type {Label} */ label) => {
    if (!item.words) return h("p", { class: "answer-label" }, h("bdi", {}, labelText(label)));
    const view = new WordsView(item, context);
    view.draw(label, (at) => (differ.has(at) ? "differs" : ""));
    return view.element;
  };
  const columns = item.answers.map(({ annotator, label }) => {
    const take = button(
      { "aria-label": `Use the answer of ${annotator}` },
      () => use(label),
      "Use",
    );
    const head = h("div", { class: "answer-head" }, h("h3", {}, h("bdi", {}, annotator)), take);
    return h("div", { class: "answer" }, head, shown(label));
  });
  const worthShowing = columns.length > 1 || (item.purpose === "review" && columns.length > 0);
  return worthShowing && h("div", { class: "answers" }, columns);
}

/** Counts and amounts. Amounts are shown only where they are money. @param {Session} session */
export function statistics(session) {
  const { info, progress, current } = session;
  const cash = (/** @type {number | string} */ amount) => money(amount, info.currency);
  const outlook = session.reply?.outlook ?? null;
  const [quality, recall] = [qualityText(outlook), outlook?.recall];
  const rows = [
    ["By you", whole(progress.mine)],
    info.is_paid && ["Earned", cash(progress.earned)],
    info.is_paid && ["Price", current ? cash(current.price) : "–", "minor"],
    info.is_paid &&
      info.value_is_money && ["Value", current?.value == null ? "–" : cash(current.value), "minor"],
    progress.budget_left !== null && ["Budget left", cash(progress.budget_left), "minor"],
    quality && [quality[0], `${quality[1]} (${quality[2]})`, "minor"],
    recall && ["Found", `${whole(recall.found)}${recall.met ? ", enough" : ""}`],
  ];
  const done = `${whole(progress.labelled)} of ${whole(progress.items)}`;
  /** @param {string[]} row */
  const pair = ([name, value, style]) =>
    h("div", { class: style }, h("dt", {}, name), h("dd", {}, value));
  return [
    h(
      "dl",
      {},
      pair(["Labelled", done]),
      rows.map((row) => row && pair(row)),
    ),
    h("progress", { value: progress.labelled, max: progress.items || 1, "aria-label": "Labelled" }),
  ];
}

/** Whether the work is saved, and whether time is being counted. @param {Session} session */
export function clock(session) {
  const { state, sessionSeconds } = session.timer;
  const saving = session.error ? "Offline" : session.unsent ? "Saving…" : "Saved";
  const time = duration(sessionSeconds);
  return [
    session.reply?.activity ? h("span", { class: "minor" }, session.reply.activity) : null,
    h("span", { class: session.error ? "saving bad" : "saving" }, saving),
    h("span", { class: `clock ${state}` }, state === "running" ? time : `${time} ${state}`),
  ];
}
