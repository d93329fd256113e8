// The parts of /v1 that the browser uses. workbench/views.py and server/messages.py describe them.

/** A class, a list of labels, a number, or a tag for each word. Each editor knows its own. */
// biome-ignore lint/suspicious/noExplicitAny: the project's kind decides it at run time.
export type Label = any;
export type Fields = Record<string, string | number | null>;
export type Child = Node | string | number | null | undefined | false | Child[];
export type Mode = "single" | "pages" | "review";

export interface LabelInfo {
  name: string;
  description: string;
}
export interface ProjectInfo {
  project: string;
  annotator: string;
  kind: "class" | "several" | "number" | "tags" | "spans";
  noun: string;
  labels: LabelInfo[];
  display: { theme?: unknown; image?: unknown; highlight?: unknown };
  idle_seconds: number;
  lease_seconds: number;
  pay_unit: string;
  rate: string;
  is_paid: boolean;
  pays_anyone: boolean;
  currency: string;
  value_is_money: boolean;
  role: "annotator" | "reviewer" | "owner";
  label_version: number;
  no_pages: string | null;
}
export interface Command {
  id: string;
  keys: string;
  title: string;
  help: string;
}
export type Tree = string | [string, Record<string, string>, Tree[]];
export interface SessionInfo {
  version: string;
  identity: string;
  briefing: ProjectInfo;
  browser: {
    commands: Command[];
    label_keys: Record<string, string>;
    page_keys: string[];
    guidelines: Tree[] | null;
    problem: string | null;
  };
}
export interface Contents {
  index: number;
  id: string;
  text: string;
  fields?: Fields | null;
  columns?: Record<string, string>;
}
export interface PageItem extends Contents {
  excluded: boolean;
}
export interface Assignment extends Contents {
  ticket: string;
  undo_ticket: string;
  words: string[] | null;
  positions: number[] | null;
  shown: Label;
  shown_from: "model" | "file" | "earlier" | null;
  suggestion: Label;
  confidence: number[] | null;
  alternatives: [string, number][][] | null;
  value: number | null;
  price: number;
  unpaid: boolean;
  reading_seconds: number;
  to_review: number | null;
  purpose: string;
  answers: { annotator: string; label: Label }[];
  notes: { annotator: string; text: string; flag: boolean }[];
  scale: { low: number | null; high: number | null; step: number | null; wording: string } | null;
  flagged: boolean;
  has_image: boolean;
  label_version: number;
  draft: Label;
  items: PageItem[];
}
export interface Action {
  ticket: string;
  number: number;
  kind: "answer" | "skip" | "flag" | "note" | "time" | "split" | "undo" | "return" | "draft";
  milliseconds?: number;
  seconds?: number;
  label?: Label;
  text?: string;
  words?: string[];
  suggestion?: Label;
  label_version?: number;
  excluded?: number[];
}
export interface Stop {
  reason: "preparing" | "busy" | "pool" | "budget";
  message: string;
}
export interface Progress {
  items: number;
  labelled: number;
  mine: number;
  earned: string;
  spent: string | null;
  budget: string | null;
  budget_left: string | null;
}
export interface Outlook {
  quality: { measure: string; estimate: number; low: number; high: number; note: string } | null;
  stop: boolean | null;
  advice: string;
  recall: { found: number; target: number; met: boolean } | null;
}
export interface SyncResponse {
  refusals: { ticket: string; number: number; fault: { message: string } }[];
  changed: Assignment[];
  fresher: Assignment[];
  assignments: Assignment[];
  stop: Stop | null;
  lost: string[];
  spent_up: boolean;
  progress: Progress;
  outlook: Outlook;
  welcome: SessionInfo | null;
  notice: string | null;
  activity: string;
  held: string[];
  page_is_better: boolean;
}
export interface Row extends Contents {
  words: string[] | null;
  label: Label;
  annotators: string[];
  flagged: boolean;
  disputed: boolean;
}
export interface LikelyMistake {
  row: Row;
  position: number | null;
  given: string;
  likely: string;
}
export interface Reasons {
  value: number;
  effects: {
    id: string;
    text: string;
    word: string | null;
    now: string;
    if_labelled: string;
    then: string;
    gain: number;
  }[];
}
export interface Point {
  labelled: number;
  spent: number | null;
  suggestions_right: number | null;
}
export type Range = [estimate: number, low: number, high: number];
export interface ReportTable {
  header: string[];
  rows: string[][];
  caption: string;
  shades: number[][];
}
export interface Report {
  summary: string;
  sections: {
    title: string;
    paragraphs: string[];
    figures: [string, string][];
    curve: { x_name: string; y_name: string; x: number[]; y: Range[]; percent: boolean } | null;
    tables: ReportTable[];
    warnings: string[];
  }[];
}
export interface Invitation {
  annotator: string;
  role: string;
  revoked: number | null;
}
export interface Status {
  disputed: number;
  flagged: number;
  annotators: { name: string; items: number; seconds: number; owed: string }[];
  pages: { answers: number; checked: number; wrong: number; low: number; high: number } | null;
}

/** The labels of one label version, with their keys. */
export interface LabelSet {
  labels: LabelInfo[];
  keys: Record<string, string>;
}
/** What a browser keeps of a session, so that a reload or another tab can go on with it. */
export interface Saved {
  id: string;
  number: number;
  mode: Mode;
  actions: Action[];
  open: Record<string, Assignment>;
  current: string | null;
  queue: string[];
  labelSets: Record<number, LabelSet>;
  /** A sentence for each action that the server refused, until it is dismissed. */
  refused: string[];
}
/** What an editor is given by the screen around it. */
export interface EditorContext extends LabelSet {
  info: ProjectInfo;
  pageKeys: string[];
  photos: import("./photos.js").Photos;
  /** Runs a change that a click or a tap has asked for, and then redraws. */
  act(change: () => void): void;
  accept(): void;
}
