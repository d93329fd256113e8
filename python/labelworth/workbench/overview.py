"""A project's settings, progress and guidelines, as one annotator sees them."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction

from labelworth.pay import cents
from labelworth.project.pages import Pages
from labelworth.project.project import Project
from labelworth.project.screening import Screening
from labelworth.project.settings.model import Settings
from labelworth.workbench.views import LabelInfo, Progress, ProjectInfo


def project_info(project: Project, annotator: str, is_reviewer: bool = True) -> ProjectInfo:
    """The current settings as they apply to that annotator."""
    settings, pay = project.settings, project.settings.pay_of(annotator)
    return ProjectInfo(
        project=project.path.resolve().name,
        annotator=annotator,
        kind=project.task.label_type.kind,
        noun="word" if settings.unit == "word" else project.task.item_type.noun,
        labels=[
            LabelInfo(name, settings.label_keys.get(name), settings.descriptions.get(name, ""))
            for name in [*settings.labels, *Screening(project.config).choices()]
        ],
        keys=settings.keys,
        display=settings.display,
        idle_seconds=settings.idle_seconds,
        lease_seconds=settings.lease_seconds,
        pay_unit=pay.unit,
        rate=pay.rate,
        is_paid=_is_paid(settings, annotator),
        pays_anyone=bool(settings.sources)
        or any(_is_paid(settings, x) for x in [None, *settings.rates]),
        currency=settings.currency,
        value_is_money=settings.value_is_money,
        compares_models=project.model is not None,
        label_version=project.label_history.version,
        no_pages=Pages(project.config).why_not(annotator, is_reviewer),
    )


def _is_paid(settings: Settings, annotator: str | None) -> bool:
    own = settings.sources and settings.source(settings.source_of(annotator)).own_pay is not None
    stated = own or settings.pay is not None or settings.rate_of(annotator) is not None
    return stated and settings.pay_of(annotator).rate > 0


def progress(project: Project, annotator: str, running: Fraction = Fraction(0)) -> Progress:
    """The log's totals, with `running` more owed to this annotator. Session fields are zero."""
    accounts, budget = project.log.accounts(), project.settings.budget
    spent = cents(sum((account.owed for account in accounts.values()), running))
    return Progress(
        items=len(project),
        labelled=project.log.tallies()["labelled"],
        mine=accounts[annotator].items,
        session_labelled=0,
        session_skipped=0,
        session_seconds=0.0,
        session_earned=Decimal("0.00"),
        earned=cents(accounts[annotator].owed + running),
        spent=spent,
        budget=budget,
        budget_left=None if budget is None else cents(Fraction(budget)) - spent,
    )


def guidelines(project: Project) -> str | None:
    """The Markdown of the file that the settings name, or else of guidelines.md."""
    named = project.settings.guidelines
    try:
        path = project.path / (named or "guidelines.md")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        return f"`{named}` cannot be read: {error.strerror}." if named else None
