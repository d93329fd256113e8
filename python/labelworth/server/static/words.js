// The editor for tags and spans. A tag is drawn beside the text, so marking never moves a word.

/** @import { Assignment, EditorContext, Label } from "./types" */
import { columns, direction, marking } from "./contents.js";
import { button, fill, h, kbd } from "./dom.js";
import { PickerEditor } from "./editor.js";
import { HUES } from "./picker.js";

const OUTSIDE = "O";
const [UNCERTAIN_BELOW, MAX_MARKED_SHARE, TAG_ROOM] = [0.8, 0.4, 8];

/** @param {string | null} tag */
const typeOf = (tag) => (tag && tag !== OUTSIDE ? tag.slice(2) : null);
/** @param {number} start @param {number} stop */
const range = (start, stop) => Array.from({ length: stop - start }, (_, at) => start + at);

/** The words with their tags, as elements that are made once and then only restyled. */
export class WordsView {
  /** @type {HTMLElement[]} */
  words = [];
  /** For spans, the space before each word. @type {HTMLElement[]} */
  #gaps = [];

  /** @param {Assignment} item @param {EditorContext} context */
  constructor(item, context) {
    const [words, mark] = [item.words ?? [], marking(context.info)];
    const names = context.labels.map((label) => label.name);
    this.spans = context.info.kind === "spans";
    this.hues = new Map(names.map((name, at) => [name, `hue${at % HUES}`]));
    this.direction = direction(words.join(" ")) ?? "ltr";
    this.words = words.map((word, at) => h("span", { "data-at": at }, mark(word)));
    const room = Math.min(Math.max(...names.map((name) => name.length)), TAG_ROOM);
    this.element = h(
      "p",
      { class: this.spans ? "words spans" : "words tags", dir: this.direction, "--room": room },
      this.spans ? this.#asWritten(item.text, words) : this.#inRuns(words),
    );
  }

  /** With the text's own spaces and line breaks, where the words can be found in it. @param {string} text @param {string[]} words */
  #asWritten(text, words) {
    let end = 0;
    return words.map((word, at) => {
      const start = text.indexOf(word, end);
      const found = start >= 0 && !text.slice(end, start).trim();
      this.#gaps.push(h("span", {}, at ? (found ? text.slice(end, start) : " ") : ""));
      if (found) end = start + word.length;
      return [this.#gaps[at], this.words[at]];
    });
  }

  /** Boxes have no direction, so each run against the sentence's is given its own. @param {string[]} words */
  #inRuns(words) {
    /** @type {(HTMLElement | string)[]} */
    const parts = [];
    /** @type {HTMLElement | null} */
    let run = null;
    words.forEach((word, at) => {
      const own = direction(word);
      const goesOn = run && !own && /\d/.test(word);
      if (!goesOn && (own ?? this.direction) === this.direction) {
        run = null;
        parts.push(this.words[at], " ");
      } else if (run) run.append(" ", this.words[at]);
      else {
        run = h("span", { dir: own }, this.words[at]);
        parts.push(run, " ");
      }
    });
    return parts;
  }

  /** @param {(string | null)[]} tags @param {(at: number) => string} classes More for each word. */
  draw(tags, classes) {
    this.words.forEach((word, at) => {
      const name = this.spans ? typeOf(tags[at]) : tags[at];
      const continues = this.spans && tags[at]?.startsWith("I-") && typeOf(tags[at - 1]) === name;
      const hue = name === null ? "" : `marked ${this.hues.get(name) ?? ""}`;
      const [style, tag] = [`word ${hue} ${classes(at)}`, continues ? "" : (name ?? "")];
      if (word.className !== style) word.className = style;
      if (word.dataset.tag !== tag) word.dataset.tag = tag;
      if (!this.spans) return;
      const selected = at && [at - 1, at].every((each) => classes(each).includes("selected"));
      const gap = `${continues ? hue : ""} ${selected ? "selected" : ""}`;
      if (this.#gaps[at].className !== gap) this.#gaps[at].className = gap;
    });
  }
}

/** The words on which some answers differ. @param {Assignment} item */
export function differing({ words, answers }) {
  const given = (/** @type {number} */ at) => answers.map((x) => x.label[at]).filter(Boolean);
  return range(0, words?.length ?? 0).filter((at) => new Set(given(at)).size > 1);
}

/** The least certain words, by the same rule as the terminal's. @param {Assignment} item */
function uncertainWords({ confidence, positions, shown_from }) {
  const certainty = confidence ?? [];
  const low = (positions ?? range(0, certainty.length)).filter(
    (at) => certainty[at] < UNCERTAIN_BELOW,
  );
  if (certainty.length > 1 && Math.max(...certainty) - Math.min(...certainty) < 1e-3) {
    return shown_from === "model" ? low : [];
  }
  const most = Math.max(Math.round(MAX_MARKED_SHARE * certainty.length), 3);
  return low.sort((a, b) => certainty[a] - certainty[b]).slice(0, most);
}

export class WordEditor extends PickerEditor {
  keepsDrafts = true;
  cursor = 0;
  /** @type {number | null} */
  #anchor = null;
  /** Whether plain moves and taps extend the selection, as they do after Space. */
  #sticky = false;
  /** @type {[string[], Set<number>, number][]} */
  #before = [];
  #followed = -1;
  #status = h("p", { class: "description", role: "status" });
  #select;

  /** @param {Assignment} item @param {EditorContext} context */
  constructor(item, context) {
    super(item, context, { hues: true });
    this.view = new WordsView(item, context);
    this.words = item.words ?? [];
    this.spans = this.view.spans;
    const { names } = this.picker;
    const blank = this.spans ? OUTSIDE : names.includes("NOUN") ? "NOUN" : names[0];
    /** @type {string[]} */
    this.offered = this.words.map((_, at) => item.shown?.[at] ?? blank);
    this.tags = [...this.offered];
    this.asked = new Set(item.positions ?? range(0, this.words.length));
    const blanks = this.spans ? [] : [...this.asked].filter((at) => !item.shown?.[at]);
    const disputed = differing(item);
    const toCheck = [...blanks, ...(disputed.length ? disputed : uncertainWords(item))];
    this.uncertain = new Set(toCheck.filter((at) => this.asked.has(at)));
    this.cursor = Math.min(...(this.uncertain.size ? this.uncertain : this.asked));
    this.mustSeeAll = item.shown_from !== "earlier" && !item.positions;
    this.view.element.addEventListener("click", (event) => context.act(() => this.#point(event)));
    const act = (/** @type {() => void} */ change) => () => context.act(change);
    this.#select = button(
      {},
      act(() => this.#toggleSelection()),
      "Select several",
    );
    const clear = this.spans ? "Remove span" : "Restore suggestion";
    const tools = [
      this.#select,
      button(
        {},
        act(() => this.#clear()),
        clear,
        kbd("⌫"),
      ),
    ];
    fill(this.body, columns(item, context.info), this.view.element);
    fill(this.controls, this.picker.element, h("div", { class: "tools" }, this.#status, tools));
  }

  get selection() {
    const anchor = this.#anchor ?? this.cursor;
    return range(Math.min(anchor, this.cursor), Math.max(anchor, this.cursor) + 1);
  }

  /** Whether a word begins or continues a span depends on those around it, so all can be reached. */
  get #reachable() {
    return this.spans ? range(0, this.words.length) : [...this.asked].sort((a, b) => a - b);
  }

  label() {
    return this.tags.map((tag, at) => {
      const orphan =
        this.spans && tag.startsWith("I-") && typeOf(this.tags[at - 1]) !== typeOf(tag);
      return this.asked.has(at) ? (orphan ? `B-${typeOf(tag)}` : tag) : null;
    });
  }

  /** @param {Label} label */
  adopt(label) {
    this.#before.push([this.tags, new Set(this.uncertain), this.cursor]);
    this.tags = this.tags.map((own, at) => label[at] ?? own);
  }

  /** @param {number} word */
  go(word, extend = false) {
    this.#anchor = extend || this.#sticky ? (this.#anchor ?? this.cursor) : null;
    const distance = (/** @type {number} */ at) => Math.abs(at - word);
    this.cursor = this.#reachable.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  }

  /** @param {number} by */
  #step(by, extend = false) {
    const places = this.#reachable;
    this.go(places[places.indexOf(this.cursor) + by] ?? this.cursor, extend);
  }

  /** Go to the next of these words, wrapping around, if there is one. @param {Iterable<number>} places */
  nextAmong(places, by = 1) {
    const size = this.words.length;
    const distance = (/** @type {number} */ at) => ((at - this.cursor) * by - 1 + 2 * size) % size;
    const [nearest] = [...places].sort((a, b) => distance(a) - distance(b));
    if (nearest !== undefined) this.go(nearest);
    return nearest !== undefined;
  }

  /** The word on the line above or below the cursor's. @param {number} by */
  #beside(by) {
    const here = this.view.words[this.cursor].getBoundingClientRect();
    let [best, least] = [this.cursor, Number.POSITIVE_INFINITY];
    for (let at = this.cursor + by, line = null; this.view.words[at]; at += by) {
      const box = this.view.words[at].getBoundingClientRect();
      if (Math.abs(box.top - here.top) < here.height / 2) continue;
      line ??= box.top;
      if (Math.abs(box.top - line) > here.height / 2) break;
      const distance = Math.abs(box.left + box.right - here.left - here.right);
      if (distance < least) [best, least] = [at, distance];
    }
    return best;
  }

  /** Take over the words that the mouse or a finger has selected, and say whether there are any. */
  readSelection() {
    const selection = getSelection();
    if (!selection?.rangeCount || selection.isCollapsed) return false;
    const marked = selection.getRangeAt(0);
    const inside = this.#reachable.filter((at) => {
      if (!marked.intersectsNode(this.view.words[at])) return false;
      const part = document.createRange();
      part.selectNodeContents(this.view.words[at]);
      if (marked.compareBoundaryPoints(Range.START_TO_START, part) > 0) {
        part.setStart(marked.startContainer, marked.startOffset);
      }
      if (marked.compareBoundaryPoints(Range.END_TO_END, part) < 0) {
        part.setEnd(marked.endContainer, marked.endOffset);
      }
      return part.toString() !== "";
    });
    if (!inside.length) return false;
    this.#anchor = inside[0];
    this.cursor = this.#followed = inside[inside.length - 1];
    return true;
  }

  /** @param {MouseEvent} event */
  #point(event) {
    const word = event.target instanceof Element && event.target.closest("[data-at]");
    if (event.shiftKey) getSelection()?.removeAllRanges();
    if (!this.readSelection() && word)
      this.go(Number(word.getAttribute("data-at")), event.shiftKey);
  }

  #toggleSelection() {
    this.#sticky = this.#anchor === null;
    this.#anchor = this.#sticky ? this.cursor : null;
  }

  #deselect() {
    const selected = this.#anchor !== null;
    this.#anchor = null;
    this.#sticky = false;
    getSelection()?.removeAllRanges();
    return selected;
  }

  /** The words of the span that one lies in, or that word alone. @param {number} word */
  #span(word) {
    const continues = (/** @type {number} */ at) =>
      this.tags[at]?.startsWith("I-") && typeOf(this.tags[at - 1]) === typeOf(this.tags[at]);
    let [start, stop] = [word, word + 1];
    while (continues(start)) start -= 1;
    while (continues(stop)) stop += 1;
    return range(start, stop);
  }

  /** Give the selection, or else the span here, new tags. @param {(at: number, place: number) => string} tagOf */
  #write(tagOf) {
    const words = this.spans && this.#anchor === null ? this.#span(this.cursor) : this.selection;
    const last = words[words.length - 1];
    // A new span takes the place of every span that it touches.
    const touched = this.spans ? [...this.#span(words[0]), ...this.#span(last)] : [];
    this.adopt([]);
    for (const at of touched) this.tags[at] = OUTSIDE;
    words.forEach((at, place) => {
      this.tags[at] = tagOf(at, place);
    });
    for (const at of [...touched, ...words]) this.uncertain.delete(at);
    this.#deselect();
    this.go(last);
  }

  /** @param {string} name */
  choose(name) {
    this.picker.cancel();
    this.#write((_, place) => (this.spans ? `${place ? "I" : "B"}-${name}` : name));
    this.#step(1);
  }

  #clear() {
    this.#write((at) => (this.spans ? OUTSIDE : this.offered[at]));
  }

  enter() {
    const { typing, open, highlighted } = this.picker;
    if (typing && open) {
      if (highlighted !== null) this.choose(highlighted);
      return true;
    }
    const untouched =
      this.uncertain.size === this.asked.size &&
      this.tags.every((tag, at) => tag === this.offered[at]);
    if (untouched && this.item.shown == null && !this.spans) {
      throw new Error("there is no suggestion to accept; tag the words");
    }
    return false;
  }

  undo() {
    const before = this.#before.pop();
    if (before) [this.tags, this.uncertain, this.cursor] = before;
    this.#deselect();
    return before !== undefined;
  }

  cancel() {
    return super.cancel() || this.#deselect();
  }

  /** @param {string} key */
  press(key) {
    if (this.picker.open && this.typing) return super.press(key);
    const [extend, plain] = [key.startsWith("shift+"), key.replace("shift+", "")];
    const forwards = this.view.direction === "rtl" ? "left" : "right";
    if (plain === "left" || plain === "right") this.#step(plain === forwards ? 1 : -1, extend);
    else if (plain === "up" || plain === "down") {
      this.go(this.#beside(plain === "up" ? -1 : 1), extend);
    } else if (plain === "home" || plain === "end") {
      this.go(plain === "home" ? 0 : this.words.length, extend);
    } else if (key === "space" && this.spans) this.#toggleSelection();
    else if (key === "space") this.#step(1);
    else if (key === "backspace" || key === "delete") {
      if (!this.picker.cancel()) this.#clear();
    } else if ([...key].length !== 1) return false;
    else if (this.picker.owns(key) || /^[a-z]$/.test(key)) return super.press(key);
    else {
      const begins = (/** @type {number} */ at) =>
        this.words[at].toLowerCase().startsWith(key.toLowerCase());
      if (!this.nextAmong(this.#reachable.filter(begins))) {
        throw new Error(`no word begins with ${key}. Is Caps Lock on`);
      }
    }
    getSelection()?.removeAllRanges();
    return true;
  }

  draw() {
    const { picker, tags, cursor } = this;
    const selected = new Set(this.selection);
    const partial = this.asked.size < tags.length;
    this.view.draw(
      this.spans ? tags : tags.map((tag, at) => (this.asked.has(at) ? tag : null)),
      (at) =>
        [
          selected.has(at) && "selected",
          this.uncertain.has(at) && "uncertain",
          tags[at] !== this.offered[at] && "changed",
          partial && (this.asked.has(at) ? "asked" : "context"),
        ]
          .filter(Boolean)
          .join(" "),
    );
    picker.probabilities = new Map();
    for (const [tag, probability] of this.item.alternatives?.[cursor] ?? []) {
      const name = (this.spans ? typeOf(tag) : tag) ?? "";
      picker.probabilities.set(name, (picker.probabilities.get(name) ?? 0) + probability);
    }
    const name = this.spans ? typeOf(tags[cursor]) : tags[cursor];
    if (!(picker.open && this.typing)) picker.highlighted = name;
    super.draw();
    const words = this.selection.slice(0, 8).map((at) => this.words[at]);
    const meaning = picker.descriptions.get(name ?? "");
    const warning = this.uncertain.has(cursor) ? ", uncertain" : "";
    const said = `: ${name ?? "no span"}${warning}${meaning ? ` (${meaning})` : ""}`;
    fill(this.#status, h("bdi", {}, words.join(" ")), said);
    this.#select.setAttribute("aria-pressed", String(this.#sticky));
    if (cursor !== this.#followed) this.view.words[cursor].scrollIntoView({ block: "nearest" });
    this.#followed = cursor;
  }
}
