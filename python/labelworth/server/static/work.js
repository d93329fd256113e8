// The main screen: the current item, what surrounds it, and what each command does.

/** @import { Assignment, Child, EditorContext, Mode, Row, Stop } from "./types" */
/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
import { ClassEditor, MultiLabelEditor, NumberEditor } from "./choices.js";
import { dashboard } from "./dashboard.js";
import * as dialogs from "./dialogs.js";
import { button, fill, h, kbd, keyName, keyText, refill } from "./dom.js";
import { PickerEditor } from "./editor.js";
import { counted, labelText, sentence } from "./format.js";
import * as lists from "./lists.js";
import { PageEditor } from "./page.js";
import * as panels from "./panels.js";
import { isRevision } from "./session.js";
import { write } from "./storage.js";
import { WordEditor } from "./words.js";

const EDITORS = {
  class: ClassEditor,
  several: MultiLabelEditor,
  number: NumberEditor,
  tags: WordEditor,
  spans: WordEditor,
};
const HEADINGS = {
  pool: "Nothing is left to label",
  budget: "The budget is spent",
  busy: "Waiting",
  preparing: "Choosing what to ask next",
};
const FOR_WORDS = ["next_doubt", "previous_doubt", "split"];
const FOR_ONE_ITEM = ["flag", "note", "explain", "neighbours", "other_answer", "enlarge"];
const FOR_REVIEWERS = ["mistakes", "add_label"];
const MOVES = /^(shift\+)?(left|right|up|down|tab|backspace)$/;

export class WorkScreen {
  /** @type {Editor | null} */
  editor = null;
  /** @type {Stop | null} */
  #stop = null;
  #paused = false;
  /** Whether a command is waiting for the server, during which keys are ignored. */
  #waiting = false;
  #withNeighbours = false;
  /** The label on the screen as it was last stored, as JSON. */
  #drafted = "";
  /** How far down the item has been on the screen, without a gap. */
  #seen = 0;
  #otherAnswer = -1;
  #labelVersion;
  /** What each part was last drawn from, so that one under the pointer is not replaced. @type {Map<Element, string>} */
  #drawn = new Map();
  #nav = h("nav", { "aria-label": "Views" });
  #clock = h("div", { class: "status" });
  #notices = h("div", { class: "notices", role: "alert" });
  #heading = h("div", { class: "card-head" });
  #notes = h("div");
  #before = h("div");
  #after = h("div");
  #item = h("div", { class: "item", tabindex: 0, role: "group", "aria-label": "Item" });
  #controls = h("div", { class: "card-controls" });
  #message = h("p", { class: "message", role: "status" });
  #actions = h("div", { class: "actions" });
  #statistics = h("section", { class: "statistics", "aria-label": "Progress" });
  #guidelines = h("section", { class: "guidelines", "aria-label": "Guidelines", hidden: true });

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.#labelVersion = session.info.label_version;
    const name = h("h1", {}, h("bdi", {}, session.info.project));
    const brand = [h("img", { src: "static/icon.svg", alt: "labelworth" }), name];
    const card = h("section", { class: "card" }, this.#heading, this.#item, this.#controls);
    fill(
      document.body,
      h("header", {}, h("div", { class: "brand" }, brand), this.#nav, this.#clock),
      h(
        "main",
        { class: `work ${session.info.kind}` },
        h("div", { class: "column" }, this.#notices, card, this.#message, this.#actions),
        h("div", { class: "side" }, this.#statistics, this.#guidelines),
      ),
    );
    document.title = `${session.info.project} · labelworth`;
    const stopping = new AbortController();
    const until = { signal: stopping.signal };
    const ticker = setInterval(() => fill(this.#clock, panels.clock(session)), 1000);
    addEventListener("keydown", (event) => this.#onKey(event), until);
    for (const kind of ["keydown", "pointerdown", "wheel"]) {
      addEventListener(kind, () => session.timer.touch(), { ...until, passive: true });
    }
    document.addEventListener("selectionchange", () => this.#onSelection(), until);
    this.#item.addEventListener("scroll", () => this.#noteSeen());
    session.addEventListener("change", () => this.#draw(false));
    session.addEventListener("ended", () => {
      stopping.abort();
      clearInterval(ticker);
    });
    this.#draw();
  }

  /** The commands that make sense now. */
  get #commands() {
    const { editor, session } = this;
    return session.welcome.browser.commands.filter(({ id }) => {
      if (FOR_WORDS.includes(id)) return editor instanceof WordEditor;
      if (id === "enlarge" && session.info.noun !== "image") return false;
      if (FOR_ONE_ITEM.includes(id)) return editor && !(editor instanceof PageEditor);
      if (FOR_REVIEWERS.includes(id) && session.info.role === "annotator") return false;
      if (id === "add_label") return session.info.kind !== "number";
      if (id === "find_label") return editor instanceof PickerEditor;
      return editor || !["skip", "pause"].includes(id);
    });
  }

  /** @param {string} id */
  #keysOf(id) {
    return this.session.welcome.browser.commands.find((x) => x.id === id)?.keys.split(" ") ?? [];
  }

  /** @param {string} id */
  #key(id) {
    return keyText(this.#keysOf(id)[0]);
  }

  /** Show a message until the next key or click. @param {string} text */
  say(text, style = "") {
    fill(this.#message, h("span", { class: style }, text));
  }

  /** Run a change, keep what it did as a draft, and redraw. An error is shown. @param {() => unknown} change */
  act(change) {
    if (this.#waiting) return;
    fill(this.#message);
    const fail = (/** @type {unknown} */ error) => this.say(sentence(error), "bad");
    try {
      const result = this.#paused ? this.#setPaused(false) : change();
      if (result instanceof Promise) {
        this.#waiting = true;
        result.catch(fail).finally(() => {
          this.#waiting = false;
          this.#draw();
        });
      }
      this.#saveDraft();
    } catch (error) {
      fail(error);
    }
    this.#draw();
  }

  #saveDraft() {
    const { editor, session } = this;
    if (!editor || editor.item !== session.current) return;
    if (editor instanceof PageEditor) session.savePage(editor.choice, editor.excluded);
    const label = editor.keepsDrafts ? JSON.stringify(editor.label()) : "";
    if (label !== this.#drafted) session.saveDraft(editor.label());
    this.#drafted = label;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const [key, { target }, { editor }] = [keyName(event), event, this];
    const modifier = ["Shift", "Control", "Alt", "Meta", "AltGraph", "Dead"].includes(event.key);
    if (event.defaultPrevented || event.isComposing || modifier) return;
    if (document.querySelector("dialog[open]")) return;
    const onControl = target instanceof Element && target.matches("button, a");
    const inGuidelines = target instanceof Node && this.#guidelines.contains(target);
    if (onControl && (key === "enter" || key === "space")) return;
    if (inGuidelines && /^(up|down|pageup|pagedown|home|end|space)$/.test(key)) return;
    // Tab moves the focus as on any page, unless there is an uncertain word to go to.
    const hasUncertain = editor instanceof WordEditor && editor.uncertain.size > 0 && !this.#paused;
    if (key.endsWith("tab") && !(hasUncertain && target === this.#item)) return;
    const typed = editor?.typing && [...key].length === 1;
    const command = typed ? null : this.#commands.find((x) => x.keys.split(" ").includes(key));
    if (!command && /^(ctrl|alt|meta)\+|^f\d+$/.test(key)) return;
    // A key that is held down must not answer item after item.
    if (this.#waiting || (event.repeat && !MOVES.test(key) && (command || key.length === 1))) {
      event.preventDefault();
      return;
    }
    let used = true;
    this.act(() => {
      if (key === "escape" && editor?.cancel()) return;
      if (command) return this.#run(command.id);
      used = editor?.press(key) ?? false;
    });
    if (used) event.preventDefault();
  }

  #onSelection() {
    if (this.editor instanceof WordEditor && this.editor.readSelection()) this.editor.draw();
  }

  /** @param {string} id @returns {unknown} */
  #run(id) {
    const { session, editor } = this;
    const words = editor instanceof WordEditor ? editor : null;
    /** @type {lists.Open} */
    const open = (index, word) => this.#open(index, word);
    const openPage = (/** @type {number[]} */ indices) => session.openPage(indices);
    /** @param {number} by */
    const toUncertain = (by) =>
      words?.nextAmong(words.uncertain, by) || this.say("No word is uncertain.");
    /** @param {"flag" | "note"} kind @param {string} title @param {string} hint */
    const remark = (kind, title, hint) =>
      this.#during(
        dialogs.ask(title, hint, (text) => (text || kind === "flag") && session.remark(kind, text)),
      );
    /** @type {Record<string, () => unknown>} */
    const commands = {
      accept: () => this.#accept(),
      next_doubt: () => toUncertain(1),
      previous_doubt: () => toUncertain(-1),
      find_label: () => editor instanceof PickerEditor && editor.find(),
      undo: () => editor?.undo() || this.#undo(),
      skip: () => {
        session.skip();
        this.say(editor instanceof PageEditor ? "Skipped." : `Skipped. ${this.#undoHint}`);
      },
      flag: () =>
        remark("flag", "Flag for review", "What is wrong with it? This may be left empty."),
      note: () => remark("note", "Note", "It stays with this item, for you and for reviewers."),
      pause: () => this.#setPaused(true),
      explain: () => {
        const reasons = session.get(`assignments/${editor?.item.ticket}/reasons`);
        this.#during(dialogs.reasons(session.info, reasons, editor?.item.value !== null));
      },
      neighbours: () => {
        this.#withNeighbours = !this.#withNeighbours;
        this.#loadNeighbours();
      },
      guidelines: () => this.#toggleGuidelines(),
      browse: () => this.#during(lists.earlierLabels(session, open), true),
      search: () =>
        this.#during(lists.searchPool(session, open, openPage, this.#keysOf("many")), true),
      many: () => this.setMode(session.mode === "pages" ? "single" : "pages"),
      mistakes: () => this.#during(lists.labelErrors(session, open), true),
      dashboard: () => this.#during(dashboard(session), true),
      enlarge: () => editor && this.#during(session.photos.zoom(editor.item)),
      split: () => words && this.#split(words),
      other_answer: () => this.#showOtherAnswer(),
      add_label: () => this.#addLabel(),
      theme: () => toggleTheme(),
      palette: () => {
        const others = this.#commands.filter((command) => command.id !== "palette");
        this.#during(dialogs.palette(others, (chosen) => this.act(() => this.#run(chosen))));
      },
      help: () => {
        const latest = { labels: session.info.labels, keys: session.welcome.browser.label_keys };
        this.#during(dialogs.help(session.info, editor?.context ?? latest, this.#commands));
      },
      quit: () => session.close(),
    };
    return commands[id]?.();
  }

  get #undoHint() {
    return `${this.#key("undo")} undoes it.`;
  }

  /** Redraw once a dialog closes. One that hides the item stops the clock. @param {HTMLDialogElement} dialog */
  #during(dialog, hidesItem = false) {
    if (hidesItem) this.session.pause("dialog", true);
    dialog.addEventListener("close", () => {
      if (hidesItem) this.session.pause("dialog", false);
      this.#draw();
    });
  }

  /** @param {Mode} mode */
  setMode(mode) {
    this.session.setMode(mode);
    if (mode === "pages")
      this.say("Pages come whenever the model is sure enough of several items.");
  }

  /** @param {boolean} paused */
  #setPaused(paused) {
    this.#paused = paused;
    this.session.pause("key", paused);
  }

  #accept(byButton = false) {
    const { editor, session } = this;
    if (!editor) {
      if (this.#stop?.reason === "preparing") session.next(true);
      return;
    }
    if (editor.enter() && !(byButton && editor instanceof PageEditor)) return;
    const label = editor.label();
    const missing = editor.body.querySelectorAll('.missing:not([aria-pressed="false"] *)');
    for (const photo of missing) photo.dispatchEvent(new Event("retry"));
    if (missing.length) throw new Error("not saved, since a photo has not been shown; try again");
    this.#noteSeen();
    if (editor.mustSeeAll && this.#seen < this.#bottomOf(editor.body) - 8) {
      this.#item.scrollTop = this.#seen - 40;
      this.#noteSeen();
      this.say("Not saved yet: accept again once all of it has been shown.", "warn");
      return;
    }
    const page = editor instanceof PageEditor ? editor : null;
    session.answer(label, [...(page?.excluded ?? [])]);
    const what = page ? `${counted(page.kept, "item")} as ${label}` : labelText(label);
    this.say(`Saved${editor instanceof WordEditor ? "" : ` ${what}`}. ${this.#undoHint}`, "good");
  }

  /** @param {HTMLElement} part */
  #bottomOf(part) {
    const top = this.#item.getBoundingClientRect().top - this.#item.scrollTop;
    return part.getBoundingClientRect().bottom - top;
  }

  #noteSeen() {
    const { scrollTop, clientHeight } = this.#item;
    if (scrollTop <= this.#seen) this.#seen = Math.max(this.#seen, scrollTop + clientHeight);
  }

  async #undo() {
    const undone = await this.session.undo();
    this.say(undone ? "Undone. Correct it, or accept it again." : "There is nothing to undo.");
  }

  /** @param {number} index @param {number | null} [word] */
  async #open(index, word) {
    await this.session.open(index);
    this.#draw();
    if (word != null && this.editor instanceof WordEditor) this.editor.go(word);
    if (this.editor && isRevision(this.editor.item)) {
      this.say("Accept saves your correction, and Skip leaves it as it was.");
    }
  }

  #showOtherAnswer() {
    const answers = this.editor?.item.answers ?? [];
    this.#otherAnswer = (this.#otherAnswer + 1) % (answers.length || 1);
    const answer = answers[this.#otherAnswer];
    if (answer) this.editor?.adopt(answer.label);
    this.say(answer ? `Showing the answer of ${answer.annotator}.` : "There is no other answer.");
  }

  #addLabel() {
    const use = async (/** @type {string} */ text) => {
      const [name, ...meaning] = text.split(": ");
      await this.session.addLabel(name.trim(), meaning.join(": ").trim());
      if (this.session.current) this.#take(this.session.current);
      this.say(`Added ${name}.`);
    };
    this.#during(dialogs.ask("Add a label", "Its name, or  name: what it means", use));
  }

  /** @param {WordEditor} editor */
  #split({ words, selection, tags }) {
    const start = Math.max(selection[0] - 1, 0);
    const stop = Math.min(selection[selection.length - 1] + 2, words.length);
    const shown = words.slice(start, stop).map((word) => word.replaceAll(" ", "␣"));
    const use = async (/** @type {string} */ text) => {
      if (text === shown.join(" ")) return;
      const parts = text.split(/\s+/).map((part) => part.replaceAll("␣", " ").trim());
      await this.session.split([...words.slice(0, start), ...parts, ...words.slice(stop)]);
      this.#draw();
      this.editor?.adopt([...tags.slice(0, start), ...parts.map(() => null), ...tags.slice(stop)]);
      if (this.editor instanceof WordEditor) this.editor.go(start);
      this.#saveDraft();
    };
    const hint = "Add a space to split a word, or remove one to join two.";
    this.#during(dialogs.ask("Fix the word split", hint, use, shown.join(" ")));
  }

  #toggleGuidelines() {
    const tree = this.session.welcome.browser.guidelines;
    const opening = this.#guidelines.hidden;
    if (opening && !tree) {
      throw new Error("there are no guidelines yet: put a guidelines.md in the project folder");
    }
    const close = button(
      { class: "quiet" },
      () => this.act(() => this.#toggleGuidelines()),
      "Close",
    );
    fill(
      this.#guidelines,
      h("div", { class: "dialog-head" }, h("h2", {}, "Guidelines"), close),
      h("div", { class: "markdown", tabindex: 0 }, tree?.map(dialogs.markdown)),
    );
    this.#guidelines.hidden = !opening;
    this.session.timer.reading(opening);
  }

  async #loadNeighbours() {
    const item = this.editor?.item;
    for (const part of [this.#before, this.#after]) fill(part);
    if (!this.#withNeighbours || !item || item.items.length) return;
    /** @type {Row[][]} */
    const rows = await this.session.get(`assignments/${item.ticket}/neighbours`).catch(() => []);
    if (item !== this.editor?.item || !this.#withNeighbours) return;
    fill(this.#before, panels.neighbours(rows[0] ?? []));
    fill(this.#after, panels.neighbours(rows[1] ?? []));
  }

  /** Put an item on the screen. @param {Assignment} item */
  #take(item) {
    const { session } = this;
    /** @type {EditorContext} */
    const context = {
      ...session.labelsOf(item),
      info: session.info,
      photos: session.photos,
      pageKeys: session.welcome.browser.page_keys,
      act: (change) => this.act(change),
      accept: () => this.#accept(),
    };
    const editor = new (item.items.length ? PageEditor : EDITORS[session.info.kind])(item, context);
    if (item.draft != null) {
      editor.adopt(item.draft);
      this.say(`Your unsaved changes are back. ${this.#key("undo")} drops them.`);
    }
    this.editor = editor;
    this.#drafted = editor.keepsDrafts ? JSON.stringify(editor.label()) : "";
    this.#otherAnswer = -1;
    const answers = panels.answers(item, context, (label) => this.act(() => editor.adopt(label)));
    fill(this.#item, this.#notes, this.#before, editor.body, this.#after, answers);
    fill(this.#controls, editor.controls);
    this.#drawn.delete(this.#item);
    this.#item.scrollTop = this.#seen = 0;
    this.#item.setAttribute("data-ticket", item.ticket);
    this.#loadNeighbours();
  }

  /** Fill a part if what it shows has changed. @param {Element} part @param {unknown} state @param {() => Child} content */
  #update(part, state, content) {
    const key = JSON.stringify(state);
    if (this.#drawn.get(part) !== key) refill(part, content());
    this.#drawn.set(part, key);
  }

  /** News from the server must leave the editor alone, which may be under the pointer. */
  #draw(edited = true) {
    const { session } = this;
    if (session.ended) return;
    const found = session.next();
    this.#stop = "reason" in found ? found : null;
    const fresh = !("reason" in found) && found !== this.editor?.item;
    if (fresh) this.#take(found);
    if (this.#stop) this.#drawStop(this.#stop);
    if (session.info.label_version !== this.#labelVersion) {
      this.#labelVersion = session.info.label_version;
      this.say("The labels have changed. From the next item on, you see the new ones.", "warn");
    }
    const item = this.editor?.item;
    this.#update(this.#heading, [item?.ticket, item?.flagged, this.#paused], () =>
      this.#paused ? h("h2", {}, "Paused") : item && panels.heading(item),
    );
    this.#update(this.#notes, item?.notes ?? [], () => item && panels.notes(item));
    this.#item.classList.toggle("paused", this.#paused);
    this.#controls.hidden = this.#paused || !item;
    this.#drawNotices();
    this.#drawButtons();
    fill(this.#statistics, panels.statistics(session));
    fill(this.#clock, panels.clock(session));
    if (!this.#paused && (edited || fresh)) this.editor?.draw();
    const focused = document.activeElement;
    const lost =
      focused === document.body || (focused instanceof HTMLElement && !focused.offsetParent);
    if ((fresh || lost) && !document.querySelector("dialog[open]")) {
      this.#item.focus({ preventScroll: true });
    }
    if (fresh) this.#seen = this.#item.clientHeight;
  }

  /** @param {Stop} stop */
  #drawStop(stop) {
    const reviewing = this.session.mode === "review";
    const title = reviewing && stop.reason === "pool" ? "Nothing is left to review" : null;
    const hurry = () => this.act(() => this.#accept());
    this.editor = null;
    this.#item.removeAttribute("data-ticket");
    this.#update(this.#item, [stop, reviewing], () =>
      h(
        "div",
        { class: `placeholder ${stop.reason}` },
        h("h2", {}, title ?? HEADINGS[stop.reason]),
        h("p", { class: "dim" }, stop.message),
        stop.reason === "preparing" && !reviewing && button({}, hurry, "Take any item now"),
      ),
    );
  }

  #drawNotices() {
    const { notices, refused, reply, mode } = this.session;
    const advice = reply?.outlook.stop ? `Advice: ${reply.outlook.advice}` : null;
    const offer = reply?.page_is_better && mode === "single";
    const dismiss = () => this.act(() => this.session.dismissRefused());
    const tryPages = () => this.act(() => this.setMode("pages"));
    /** @param {string} style @param {string} text @param {Node | null} action */
    const notice = (style, text, action = null) =>
      h("div", { class: `notice ${style}` }, h("p", {}, text), action);
    this.#update(this.#notices, [notices, refused, advice], () => [
      refused.length > 0 && notice("bad", refused.join("\n"), button({}, dismiss, "Dismiss")),
      notices.map((text) => notice("warn", text)),
      advice && notice("", advice),
    ]);
    if (offer && !this.#message.hasChildNodes()) {
      const text = "A page of alike items is now worth more for its time. ";
      fill(this.#message, text, button({ class: "link" }, tryPages, "Show one"));
    }
  }

  #drawButtons() {
    const { session, editor } = this;
    const available = this.#commands.map((command) => command.id);
    /** @param {string} id @param {string} text */
    const command = (id, text, style = "") =>
      available.includes(id) &&
      button(
        { class: style, "data-name": id, title: `${text} (${this.#key(id)})` },
        () => this.act(() => (id === "accept" ? this.#accept(true) : this.#run(id))),
        text,
        kbd(this.#key(id)),
      );
    /** @param {Mode} mode @param {string} text */
    const tab = (mode, text) =>
      button(
        { "data-name": mode, "aria-current": session.mode === mode && "page" },
        () => this.act(() => session.mode === mode || this.setMode(mode)),
        text,
      );
    const { no_pages, role } = session.info;
    const hasGuidelines = session.welcome.browser.guidelines !== null;
    this.#update(this.#nav, [session.mode, session.welcome.version], () => [
      tab("single", "Label"),
      !no_pages && tab("pages", "Many at once"),
      role !== "annotator" && tab("review", "Review"),
      command("search", "Search"),
      command("browse", "Earlier"),
      hasGuidelines && command("guidelines", "Guidelines"),
      command("dashboard", "Dashboard"),
      command("quit", "Finish"),
    ]);
    const accept = this.#paused ? "Continue" : editor?.acceptText;
    this.#update(this.#actions, [available, accept, session.welcome.version], () => [
      command("undo", "Undo"),
      command("skip", "Skip"),
      command("flag", "Flag"),
      command("pause", "Pause", "minor"),
      command("palette", "More"),
      accept && command("accept", accept, "primary"),
    ]);
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
  write("localStorage", "labelworth/theme", root.dataset.theme);
}
