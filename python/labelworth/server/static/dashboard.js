// The project's figures, kept up to date. An owner also gets the report, and can invite people.

/** @import { Invitation, Point, Status } from "./types" */
/** @import { Session } from "./session.js" */
/** @import { Child } from "./types" */
import { button, dialog, fill, h, refill, withCode } from "./dom.js";
import { counted, duration, money, percent, qualityText, sentence, whole } from "./format.js";
import { chart, panel, report } from "./report.js";

const REFRESH_MS = 5000;
/** The report holds up the model, so it may take at most this share of the time. */
const REPORT_SHARE = 0.1;

/** @param {string} name @param {string} value @param {string} note */
function tile(name, value, note = "") {
  const parts = [h("span", { class: "dim" }, name), h("b", {}, value), h("small", {}, note)];
  return h("div", { class: "tile" }, parts);
}

/** The share of suggestions that were accepted, as the work went on. @param {Point[]} points */
function acceptance(points) {
  const known = points.filter((point) => point.suggestions_right !== null);
  const shares = known.map((point) => point.suggestions_right ?? 0);
  const drawn = chart({
    x_name: "labelled items",
    y_name: "Share of recent suggestions",
    x: known.map((point) => point.labelled),
    y: shares.map((share) => [share, share, share]),
    percent: true,
  });
  return known.length > 1 && panel("Suggestions accepted", drawn);
}

/** @param {Session} session @param {Point[]} points @param {Status | null} status */
function figures(session, points, status) {
  const { info, progress } = session;
  const cash = (/** @type {number | string} */ amount) => money(amount, info.currency);
  const outlook = session.reply?.outlook ?? null;
  const [quality, pages] = [qualityText(outlook), status?.pages];
  const budget = progress.budget === null ? "no budget" : `of ${cash(progress.budget)}`;
  const tiles = [
    tile("Labelled", whole(progress.labelled), `of ${counted(progress.items, "item")}`),
    tile("By you", whole(progress.mine), info.is_paid ? `earning ${cash(progress.earned)}` : ""),
    info.pays_anyone && progress.spent !== null && tile("Spent", cash(progress.spent), budget),
    quality && tile(quality[0], quality[1], `95% interval ${quality[2]}`),
    outlook?.recall && tile("Found", whole(outlook.recall.found)),
    status && tile("To review", whole(status.disputed + status.flagged), "disputed or flagged"),
    pages &&
      tile(
        "Wrong on pages",
        pages.checked ? `${whole(pages.wrong)} of ${whole(pages.checked)}` : "not checked yet",
        pages.checked ? `95% interval ${percent(pages.low)} to ${percent(pages.high)}` : "",
      ),
  ];
  const advice = [outlook?.advice, outlook?.quality?.note].filter(Boolean).join(" ");
  return [
    h("div", { class: "tiles" }, tiles),
    advice ? h("p", { class: "advice" }, withCode(advice)) : null,
    acceptance(points),
  ];
}

/** Everyone who has worked or has a token, and a form to invite more. */
class People {
  #rows = h("tbody");
  #result = h("div", { role: "status" });

  /** @param {Session} session @param {() => Promise<unknown>} refresh */
  constructor(session, refresh) {
    this.session = session;
    this.refresh = refresh;
    const name = h("input", { "aria-label": "Name", placeholder: "Name", required: true });
    const roles = ["annotator", "reviewer", "owner"].map((role) => h("option", {}, role));
    const role = h("select", { "aria-label": "Role" }, roles);
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#attempt(async () => {
        const made = await session.api.post("invitations", { name: name.value, role: role.value });
        const value = `${location.origin}${location.pathname}#${made.token}`;
        const link = h("input", { value, readonly: true, onfocus: () => link.select() });
        const said = `The link for ${made.name}. It cannot be shown again, and replaces any earlier one.`;
        name.value = "";
        return h("label", { class: "stack" }, said, link);
      });
    };
    const columns = [
      "Name",
      "Token",
      "Items",
      "Time",
      session.info.pays_anyone && "Owed",
      "Action",
    ];
    const head = h(
      "tr",
      {},
      columns.map((text) => text && h("th", { scope: "col" }, text)),
    );
    this.element = panel(
      "Access",
      h("div", { class: "scrolls", tabindex: 0 }, h("table", {}, h("thead", {}, head), this.#rows)),
      h(
        "form",
        { class: "bar", onsubmit },
        name,
        role,
        h("button", { class: "primary" }, "Invite"),
      ),
      this.#result,
    );
  }

  /** @param {() => Promise<Child>} action */
  async #attempt(action) {
    try {
      fill(this.#result, await action());
      await this.refresh();
    } catch (error) {
      fill(this.#result, h("p", { class: "bad" }, sentence(error)));
    }
  }

  /** @param {string} name */
  #revoke(name) {
    this.#attempt(async () => {
      await this.session.api.post("revocations", { name });
      return `The token of ${name} no longer works. Their labels and their pay stay.`;
    });
  }

  /** @param {Status} status @param {Invitation[]} invitations */
  draw(status, invitations) {
    const { info } = this.session;
    const tokens = new Map(invitations.map((each) => [each.annotator, each]));
    const work = new Map(status.annotators.map((each) => [each.name, each]));
    const rows = [...new Set([...work.keys(), ...tokens.keys()])].sort().map((name) => {
      const [token, done] = [tokens.get(name), work.get(name)];
      const valid = token?.revoked === null;
      const attributes = { "data-name": name, "aria-label": `Revoke ${name}`, class: "quiet bad" };
      const cells = [
        valid ? token.role : token ? "revoked" : "none",
        whole(done?.items ?? 0),
        duration(done?.seconds ?? 0),
        ...(info.pays_anyone ? [money(done?.owed ?? "0", info.currency)] : []),
        valid && name !== info.annotator && button(attributes, () => this.#revoke(name), "Revoke"),
      ];
      const head = h("th", { scope: "row" }, h("bdi", {}, name));
      return h(
        "tr",
        {},
        head,
        cells.map((cell) => h("td", {}, cell)),
      );
    });
    refill(this.#rows, rows);
  }
}

/** @param {Session} session */
export function dashboard(session) {
  const body = h("div", { class: "stack" }, figures(session, [], null));
  const problem = h("p", { class: "bad", role: "status" });
  const written = h("div", { class: "stack" });
  let [reported, reportDue] = ["", 0];
  const refresh = async () => {
    if (!people) return void fill(body, figures(session, await session.get("history"), null));
    const [status, tokens] = await Promise.all(
      ["status", "invitations"].map((x) => session.get(x)),
    );
    fill(body, figures(session, [], status));
    people.draw(status, tokens);
    return JSON.stringify(status);
  };
  /** @type {People | null} */
  const people = session.info.role === "owner" ? new People(session, refresh) : null;
  const parts = h("div", { class: "stack" }, body, people?.element, written);
  const element = dialog("Dashboard", [problem, parts], "full");
  const keepUp = async () => {
    if (!element.open) return;
    try {
      const [state, began] = [document.hidden ? null : await refresh(), performance.now()];
      if (state && state !== reported && began >= reportDue) {
        if (!reported) fill(written, h("p", { class: "dim" }, "Writing the report…"));
        fill(written, report(await session.get("report")));
        [reported, reportDue] = [state, began + (performance.now() - began) / REPORT_SHARE];
      }
      fill(problem);
    } catch (error) {
      fill(problem, sentence(error));
    }
    setTimeout(keepUp, REFRESH_MS);
  };
  keepUp();
  return element;
}
