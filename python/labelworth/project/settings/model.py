"""project.toml: what the owner states, checked each time it is read."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from labelworth.errors import InputError, StorageError, listing
from labelworth.formats.amounts import parse_pay
from labelworth.goals import Goal, goal_class
from labelworth.pay import FREE, Pay, PerItem
from labelworth.project.annotator_names import FILES, UNLISTED, name_key
from labelworth.project.settings.sources import SourceTable, check_sources, with_built_in
from labelworth.project.settings.utility import UtilitySettings
from labelworth.tasks import task_type
from labelworth.tasks.base import Task, TaskType
from labelworth.tasks.scale import Scale
from labelworth.utility import check_names

SETTINGS_FILE = "project.toml"
SETTINGS_VERSION = 2
"""Raise it, and extend `migrations.settings`, when a setting changes its form or meaning."""


def _checked_pay(text: str) -> str:
    parse_pay(text)
    return text


def _checked_task(name: str) -> str:
    task_type(name)
    return name


PayText = Annotated[str, AfterValidator(_checked_pay)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Targets(_Table):
    """The items that the finished model will decide on, where they differ from the pool."""

    file: str | None = None
    weight_column: str | None = None
    weights: dict[str, Annotated[float, Field(ge=0)]] = {}
    """By id. Without `file`, these items of the pool are the targets."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.file is None and (self.weight_column or not self.weights):
            raise InputError("name a `file` of items, or give `weights` by id")
        return self


class ScaleTable(_Table):
    """Which numbers an answer may be."""

    low: float | None = None
    high: float | None = None
    step: float | None = None


class Settings(_Table):
    """Every setting of a project. docs/reference/settings.md describes each."""

    version: Annotated[int, Field(ge=1, le=SETTINGS_VERSION, strict=True)] = SETTINGS_VERSION
    task: Annotated[str, AfterValidator(_checked_task)]
    answer: str = "one"
    labels: list[Annotated[str, Field(min_length=1)]] = []
    scale: ScaleTable | None = None
    goal: Annotated[str, AfterValidator(lambda name: goal_class(name).name)] = "model"
    wanted: str | None = None
    recall: Annotated[float, Field(gt=0, le=1)] = 0.95
    reasons: list[Annotated[str, Field(min_length=1)]] = []
    width: Positive | None = None
    group_column: str | None = None
    cluster_column: str | None = None
    unit: Literal["item", "word"] = "item"
    pay: PayText | None = None
    budget: Annotated[Decimal, Field(ge=0, lt=10**15)] | None = None
    currency: str = ""
    compare_pay: list[PayText] = []
    uses: Positive | None = None
    strategy: str = "evsi"
    rank: Literal["ratio", "net", "value"] = "ratio"
    look_ahead: Annotated[int, Field(ge=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    model: str | None = None
    embeddings: str | None = None
    encoder: str | None = None
    tune_encoder: bool = False
    double: Share = 0.0
    audit: Share = 0.05
    audit_suggestions: bool = False
    suggestions: bool = True
    pages: Literal["auto", "all", "none"] = "auto"
    page_size: Annotated[int, Field(ge=2, le=60)] = 36
    test_file: str | None = None
    guidelines: str | None = None
    show_columns: list[str] = []
    idle_seconds: Positive = 60.0
    lease_seconds: Positive = 600.0
    utility: UtilitySettings | None = None
    targets: Targets | None = None
    rates: dict[str, PayText] = {}
    sources: dict[str, SourceTable] = {}
    descriptions: dict[str, str] = {}
    label_keys: dict[str, str] = {}
    keys: dict[str, str] = {}
    display: dict[str, Any] = {}

    @field_validator("labels")
    @classmethod
    def _declared(cls, labels: list[str], info: ValidationInfo) -> list[str]:
        task = info.data.get("task")
        return labels if task is None else task_type(task).label_type.declared(labels)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        label_type, form = self.task_type.label_type, self.task_type.item_type
        if label_type.fewest and "labels" not in self.model_fields_set:
            raise InputError("`labels` is missing; add it above the first [table]")
        if label_type.fewest:
            check_names("labels", self.labels)
        elif self.labels:
            raise InputError("a number has no labels; remove them, and give [scale] for a range")
        if self.scale and label_type.fewest:
            raise InputError('a range and a step are for answer = "number"')
        if not label_type.has_enough(self.labels):
            held = f"only {listing(self.labels)}" if self.labels else "no names"
            raise InputError(f"`labels` holds {held}; give them all, such as {label_type.example}")
        if self.unit == "word":
            label_type.check_word_setting('unit = "word"')
        if self.audit_suggestions:
            label_type.check_word_setting("`audit_suggestions`")
        units = {self.pay_of(name).unit for name in self.rates}
        units |= {self.pay_of(None).unit} if self.pay else set()
        units |= {
            pay.unit for source in self.sources.values() if (pay := source.own_pay) and pay.rate
        }
        check_sources(self.sources)
        people = [self.source(UNLISTED), *(x for x in self.sources.values() if x.people)]
        if self.double and all(source.prior_accuracy for source in people):
            raise InputError(
                "`double` is for exact answers; these people's second ones follow `repeats`"
            )
        for unit in units:
            form.check_paid_by(unit)
        if self.unit == "word" and "item" in units:
            raise InputError("single words are paid by the word or the hour, not by the sentence")
        if unknown := [name for name in self.label_keys if name not in self.labels]:
            raise InputError(f"[label_keys] names {listing(unknown)}, not among the labels")
        if self.label_keys:
            check_names("[label_keys]", list(self.label_keys.values()))
        if self.reasons:
            if not goal_class(self.goal).tests_recall:
                raise InputError(
                    f"`reasons` for exclusion are for the goal find, not {self.goal!r}"
                )
            check_names("reasons", self.reasons)
        if self.tune_encoder and (reason := self._why_not_tuned()):
            raise InputError(f"`tune_encoder` {reason}; remove it")
        self.make_task()
        return self

    def _why_not_tuned(self) -> str:
        goal, kind = goal_class(self.goal), self.task_type
        if not kind.item_type.is_encoded_whole():
            return "is for texts, images, tagging and spans"
        if not (goal.delivers_model or goal.delivers_labels):
            return f"is for the goals model and labels, not {self.goal}"
        if self.embeddings in (None, "none") or str(self.embeddings).endswith(".npy"):
            return 'needs a pretrained encoder, such as embeddings = "auto"'
        return "" if self.model in (None, kind.default_model) else "needs the default model"

    @property
    def task_type(self) -> TaskType:
        """What items and labels are."""
        return task_type(self.task, self.answer)

    @property
    def goal_type(self) -> Goal:
        """The goal, with those of these settings that are its options."""
        kind = goal_class(self.goal)
        return kind(**{name: getattr(self, name) for name in kind.options()})

    def make_task(self) -> Task:
        """The task, over these labels or on this scale."""
        labels: Any = Scale(**self.scale.model_dump()) if self.scale else self.labels
        return self.task_type(labels)

    @property
    def classes(self) -> list[str]:
        """All that a label may hold: for spans, the IOB2 tags of the types in `labels`."""
        return self.task_type.label_type.classes(self.labels)

    def classes_of_utility(self, folder: Path) -> list[str]:
        """The rows that the utility needs. For spans they are `O` and the types, or the tags."""
        rows = self.utility.rows(folder) if self.utility else ()
        return self.task_type.label_type.utility_rows(self.labels, rows)

    @property
    def value_is_money(self) -> bool:
        """Whether a label's value is an amount that can be compared with its price."""
        counted = self.uses is not None or self.goal_type.delivers_labels
        money = self.utility is not None and self.utility.money
        return money and counted and self.goal_type.has_utility

    @property
    def shows_suggestions(self) -> bool:
        """Whether annotators see suggestions, which would sway the answers to a sample."""
        return self.suggestions and not self.goal_type.draws_sample

    @property
    def chosen_by(self) -> str:
        """The strategy, as the log names it."""
        return self.goal_type.logged_strategy(self.strategy)

    @property
    def allows_advice(self) -> bool:
        """Whether both values and prices are money, so that they can say when to stop."""
        return self.value_is_money and self.pay is not None

    @property
    def missing_for_advice(self) -> list[str]:
        """The settings that `allows_advice` still needs, as a message names them."""
        stated = {
            "`pay`": self.pay is not None,
            "`uses`": self.uses is not None or self.goal_type.delivers_labels,
            "the cost of mistakes as money under [utility]": bool(
                self.utility and self.utility.money
            ),
        }
        return [name for name, is_stated in stated.items() if not is_stated]

    def rate_of(self, annotator: str | None) -> str | None:
        """What `[rates]` gives that person, under this spelling of their name or else another."""
        key = name_key(annotator or "")
        others = (text for name, text in self.rates.items() if name_key(name) == key)
        return self.rates.get(annotator or "") or next(others, None)

    def source(self, name: str) -> SourceTable:
        """The source of that name, which may be one that every project has."""
        sources = self.sources
        if name == FILES or name not in sources:
            sources = with_built_in(sources)
        if name not in sources:
            raise InputError(
                f"there is no source {name!r:.80}; choose one of {listing(sources)}, or add "
                f"[sources.NAME] to {SETTINGS_FILE}"
            )
        return sources[name]

    def source_of(self, annotator: str | None) -> str:
        """The source that lists that person, or that is the machine of that name."""
        key = name_key(annotator or "")
        for name, source in self.sources.items():
            if key in map(name_key, [name] if source.machine else source.people):
                return name
        return UNLISTED

    def is_noisy(self, annotator: str | None) -> bool:
        """Whether that person's answers are weighed, and not taken as right."""
        return (
            bool(self.sources) and self.source(self.source_of(annotator)).prior_accuracy is not None
        )

    @property
    def states_pay(self) -> bool:
        """Whether any rate is stated. Otherwise a price is a count of labels, and no money."""
        return bool(self.pay or self.rates or any(table.pay for table in self.sources.values()))

    def pay_of(self, annotator: str | None, source: str | None = None) -> Pay:
        """That person's own rate, else their source's, else the project's, else one a piece."""
        text = self.rate_of(annotator)
        if self.sources or source:
            table = self.source(name := source or self.source_of(annotator))
            if text is None and table.own_pay is not None:
                return table.own_pay
            if text is None and name != UNLISTED and not table.people:
                return FREE
        text = text or self.pay
        if text is None:
            return parse_pay("word:1") if self.unit == "word" else PerItem(1)
        return parse_pay(text)


def check_settings(values: Mapping[str, Any], place: str) -> Settings:
    """Settings from plain values, or an `InputError` that lists every problem."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_problem(found) for found in error.errors())
        raise InputError("\n".join(f"{place}: {problem}" for problem in problems)) from None


def _problem(found: Mapping[str, Any]) -> str:
    key = ".".join(map(str, found["loc"]))
    if found["type"] == "extra_forbidden":
        tables: dict[str, type[BaseModel]] = {
            "utility": UtilitySettings,
            "targets": Targets,
            "scale": ScaleTable,
        }
        known = tables.get(found["loc"][0], Settings).model_fields
        near = difflib.get_close_matches(str(found["loc"][-1]), list(known), n=1)
        hint = f"did you mean `{near[0]}`?" if near else f"the settings are {listing(known, 40)}"
        if len(found["loc"]) > 1 and found["loc"][-1] in Settings.model_fields:
            hint = f"move `{found['loc'][-1]}` above the first [table]"
        return f"there is no setting `{key}`; {hint}"
    if found["type"] == "missing":
        return f"`{key}` is missing; add it above the first [table]"
    if found["type"] == "value_error":
        return f"{key}: {found['ctx']['error']}" if key else str(found["ctx"]["error"])
    given = found["input"]
    shown = str(given) if isinstance(given, Decimal) else repr(given)
    return f"`{key}` is {shown:.60}, but {found['msg'].replace('Input', 'it', 1)}"


def parse_settings(text: str, path: Path | str) -> Settings:
    """Settings from the text of the file at `path`."""
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Fix that line; the labels are not affected"
        ) from None
    if isinstance(version := values.get("version"), int) and version > SETTINGS_VERSION:
        raise StorageError(
            f"{path} was written for a newer labelworth (version = {version}; this one reads up to "
            f"{SETTINGS_VERSION}). Nothing was changed; upgrade labelworth to open it"
        )
    return check_settings(values, str(path))


def settings_text(path: Path) -> str:
    """The file's text, as any editor may have saved it."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except FileNotFoundError:
        raise InputError(
            f"{path} is missing; put it back, or run `labelworth check {path.parent} --repair` "
            "to restore the last settings that worked"
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
