"""The report on a whole project, which `labelworth report` and the dashboard both show."""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from labelworth.formats.options import counted
from labelworth.pay import cents
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.reports.agreement import agreement_report
from labelworth.project.reports.evidence import StoredEvidence
from labelworth.project.reports.people import people, people_section
from labelworth.project.reports.performance import PerformanceReport
from labelworth.project.reports.results import Quality
from labelworth.project.reports.status import StatusReport
from labelworth.text.document import Document, Section, TextTable
from labelworth.text.document_html import to_html
from labelworth.text.figures import money

if TYPE_CHECKING:
    from labelworth.learner import Learner

_PAIRS_LISTED = 10


def report_html(config: ProjectConfig, *, pay: bool = False, texts: bool = False) -> str:
    """The report as one self-contained HTML document. See `ProjectReport.document`.

    It has no script, and needs no more than `text.document_html.CONTENT_POLICY` allows.
    """
    return to_html(ProjectReport(config).document(pay=pay, texts=texts))


class ProjectReport(Service):
    """Gathers the goal's own sections, and those on quality, spending, agreement and people."""

    def document(
        self, learner: Learner | None = None, *, pay: bool = False, texts: bool = False
    ) -> Document:
        """The report. It trains the model several times, if there is anything to measure it on.

        Args:
            learner: One that is up to date with the project. Otherwise one is built, if needed.
            pay: Whether to list what each person is owed.
            texts: Whether examples quote the items.
        """
        settings, status = self.settings, StatusReport(self.config, learner)
        goal, figures = settings.goal_type, status.figures(quality=True)
        sections = goal.report_sections(StoredEvidence(self.config, status.learner))
        if measured := [Quality(**one) for one in figures["quality"]]:
            sections += PerformanceReport(status.quality, status.learner(), measured).sections(
                texts
            )
        elif goal.delivers_model or goal.delivers_labels:
            sections.append(self._unmeasured(status, figures["quality_note"]))
        sections += [self._spending(figures, pay), *self._agreement(figures["disputed"])]
        if found := people(self.config):
            sections.append(people_section(found))
        methods = [section.method for section in sections if section.method]
        opening = (
            f"The aim of this project is {goal.purpose}. Of its {counted(figures['items'], 'item')}"
            f", {figures['labelled']:,} {'is' if figures['labelled'] == 1 else 'are'} labelled"
            + f", {figures['copied']:,} of them as copies of others" * bool(figures["copied"])
            + "."
        )
        ranges = "Ranges in brackets are 95% confidence intervals."
        now = datetime.now(UTC)
        return Document(
            title=self.config.path.resolve().name,
            subtitle=f"Labelling report, {now.day} {now:%B %Y}",
            summary=" ".join(filter(None, [opening, *(section.summary for section in sections)])),
            sections=[*sections, Section("How the figures were obtained", [ranges, *methods])],
        )

    def _unmeasured(self, status: StatusReport, note: str) -> Section:
        needs = (
            "Quality is not measured yet. That takes a test file, or answers to a random sample of "
            "the items, which `labelworth audit --width 0.1` prices."
        )
        said = f"Quality is {note}." if status.quality.is_measurable() else needs
        return Section("Quality", [said], summary="Quality has not been measured yet.")

    def _money(self, amount: float | Decimal) -> str:
        return money(Decimal(str(amount)), self.settings.currency)

    def _spending(self, status: dict[str, Any], by_person: bool) -> Section:
        figures = [("Labelled", f"{status['labelled']:,} of {counted(status['items'], 'item')}")]
        if status["from_files"]:
            figures.append(("Of those, in the input files", f"{status['from_files']:,}"))
        if seconds := sum(one["seconds"] for one in status["annotators"]):
            minutes = max(round(seconds / 60), 1)
            figures.append(("Time worked", f"{minutes // 60:,} h {minutes % 60} min"))
        if pages := status["pages"]:
            figures.append(("Answers given many at once", f"{pages['answers']:,}"))
        if pages and pages["checked"]:
            ends = f"({pages['low']:.1%} to {pages['high']:.1%})"
            found = f"{pages['wrong']:,} of {pages['checked']:,} {ends}"
            figures.append(("Of those, different in a blind check", found))
        summary, tables = "", []
        if status["pay"] or status["rates"] or any(status["sources"].values()):
            spent, budget = self._money(status["owed"]), status["budget"]
            if budget is not None:
                spent += f" of a budget of {self._money(budget)}"
            figures += [("Spent", spent), *self._by_machine()]
            summary = f"The work has cost {spent}."
            if budget is not None:
                left = round(budget - status["owed"], 2)
                figures.append(("Left" if left >= 0 else "Over budget", self._money(abs(left))))
            if by_person and status["annotators"]:
                rows = [
                    [one["name"], f"{one['items']:,}", self._money(one["owed"])]
                    for one in status["annotators"]
                ]
                tables.append(TextTable(["Annotator", "Items", "Owed"], rows))
        if status["stop"] is not None:
            figures.append(("Advice", status["advice"]))
        return Section("Progress and spending", figures=figures, tables=tables, summary=summary)

    def _by_machine(self) -> list[tuple[str, str]]:
        spent: defaultdict[str, Fraction] = defaultdict(Fraction)
        for event in (event for event in self.log.paid() if event.route == "machine"):
            spent[event.annotator] += event.amount
        return [(f"Of that, on {name}", self._money(cents(x))) for name, x in spent.items() if x]

    def _agreement(self, disputed: int) -> list[Section]:
        found = agreement_report(self.store)
        if not found.items:
            return []

        def shown(value: float | None, spec: str = ".2f") -> str:
            return "-" if value is None else format(value, spec)

        units = self.task.label_type.parts_are
        figures = [
            ("Items with several answers", f"{found.items:,}"),
            *([] if found.span_f1 is None else [("Span F1", f"{found.span_f1:.1%}")]),
            (f"Same answer, of all {units}", shown(found.overall.observed, ".1%")),
            ("Krippendorff's alpha", shown(found.overall.alpha)),
            ("Disputes that await review", f"{disputed:,}"),
        ]
        pairs = sorted(found.pairs.items(), key=lambda pair: -pair[1].units)[:_PAIRS_LISTED]
        rows = [
            [" and ".join(names), f"{one.units:,}", shown(one.observed, ".1%"), shown(one.kappa)]
            for names, one in pairs
        ]
        table = TextTable(["People", units.capitalize(), "Same answer", "Cohen's kappa"], rows)
        method = (
            "Agreement compares people's own answers, before any review. Alpha and kappa are 1 for "
            "full agreement, and 0 for what chance would give."
        )
        tables = [table] * (len(rows) > 1)
        return [Section("Agreement", figures=figures, tables=tables, method=method)]
