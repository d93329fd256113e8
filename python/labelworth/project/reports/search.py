"""Searching the whole pool: by words, columns, labels, predicted labels and likeness."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from labelworth.errors import InputError, listing
from labelworth.formats.tabular.extra_columns import own_columns
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.reports.browse import as_row, own_view
from labelworth.project.reports.results import Row
from labelworth.project.shown_columns import shown_columns
from labelworth.project.store import Entry
from labelworth.project.store.invitations import Role

if TYPE_CHECKING:
    from labelworth.learner import Learner

_TERM = re.compile(r'(?:("[^"]*"|[^\s":<>=]+)(:|<=|>=|<|>|=))?("[^"]*"?|\S+)')
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class SearchTerms:
    """A search, parsed. An item must meet all of its terms."""

    words: list[str] = field(default_factory=list)
    columns: list[tuple[str, str, str]] = field(default_factory=list)
    """A column's name, an operator and a value."""
    label: str | None = None
    predicted: str | None = None
    like: int | None = None
    unlabelled: bool = False

    @property
    def needs_model(self) -> bool:
        """Whether the items must first be put in order by `ModelSearch`."""
        return self.predicted is not None or self.like is not None


class PoolSearch(Service):
    """Searches as one person may.

    An annotator sees and matches only their own labels, and no notes. The files' other columns
    may hold anything, such as people's answers, so only an owner can search them.
    """

    def __init__(self, config: ProjectConfig, annotator: str, role: Role = "owner") -> None:
        super().__init__(config)
        self._annotator, self._role, self._files = annotator, role, self.items.files()

    def parse(self, text: str) -> SearchTerms:
        """The terms in what someone typed. `x:y` is a plain word unless `x` is known."""
        terms, columns = SearchTerms(), {name.casefold(): name for name in self._column_names()}
        for found in _TERM.finditer(text):
            name, sign, value = ((part or "").strip('"') for part in found.groups())
            keyword = name.casefold() if sign == ":" else None
            if keyword == "label":
                terms.label = self._label(value)
            elif keyword == "predicted":
                if not self.settings.shows_suggestions:
                    raise InputError("this project hides the model's suggestions")
                terms.predicted, terms.unlabelled = self._label(value), True
            elif keyword == "like":
                if (index := self.items.index_of(value)) is None:
                    raise InputError(f"no item has the id {value!r:.80}")
                terms.like = index
            elif keyword == "is" and value.casefold() in ("unlabelled", "unlabeled"):
                terms.unlabelled = True
            elif name.casefold() in columns and sign:
                if sign in _COMPARISONS and _number(value) is None:
                    raise InputError(f"{name}{sign} needs a number, not {value!r:.40}")
                terms.columns.append((columns[name.casefold()], sign, value.casefold()))
            else:
                terms.words.append(f"{name}{sign}{value}".casefold())
        return terms

    def rows(
        self, terms: SearchTerms, order: Sequence[int] | None, limit: int, offset: int
    ) -> list[Row]:
        """The matching items among those in `order`, or else among all, in their files' order."""
        with self.store.reading():
            entries = self.items.entries() if order is None else map(self.items.entry, order)
            return list(islice(self._matches(terms, entries), offset, offset + limit))

    def _matches(self, terms: SearchTerms, entries: Iterable[Entry]) -> Iterator[Row]:
        label_type, restricted = self.task.label_type, self._role == "annotator"
        for entry in entries:
            text = f"{entry.record.id}\n{entry.record.text}".casefold()
            if not all(word in text for word in terms.words):
                continue
            if terms.unlabelled and (entry.provisional is not None or entry.disputed):
                continue
            cells = self._cells(entry) if terms.columns else {}
            if not all(_fits(cells.get(name), *rest) for name, *rest in terms.columns):
                continue
            # The prediction for an item with noisy answers would give those answers away.
            if restricted and terms.predicted and self.log.state(entry.index).noisy:
                continue
            row = as_row(entry)
            row = own_view(self.store, self._annotator, row) if restricted else row
            names = () if row.label is None else label_type.names(row.label)
            if terms.label is None or terms.label in map(label_type.type_of, names):
                yield row

    def _label(self, typed: str) -> str:
        labels = self.settings.labels
        same = [name for name in labels if name.casefold() == typed.casefold()]
        if typed not in labels and not same:
            known = f"the labels are {listing(labels)}" if labels else "the answers are numbers"
            raise InputError(f"there is no label {typed!r:.80}; {known}")
        return typed if typed in labels else same[0]

    def _column_names(self) -> list[str]:
        names = list(self._cells(self.items.entry(0))) if len(self.items) else []
        if self._role == "owner":
            names += [name for file in self._files for name in file.layout.get("columns", ())]
        return names

    def _cells(self, entry: Entry) -> Mapping[str, Any]:
        others = own_columns(self._files[entry.file], entry.record) if self._role == "owner" else {}
        fields = self.task.item_type.shown_fields(entry.record) or {}
        return {**others, **shown_columns(self.config, entry), **fields}


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _fits(cell: Any, sign: str, value: str) -> bool:
    number, wanted = _number(cell), _number(value)
    if number is not None and wanted is not None:
        return bool(_COMPARISONS.get(sign, operator.eq)(number, wanted))
    if cell is None or sign in _COMPARISONS:
        return False
    return value in str(cell).casefold() if sign == ":" else value == str(cell).casefold()


class ModelSearch(Service):
    """The part of a search that needs the model. Keep it, since it caches the items' vectors."""

    _vectors: Any = None

    def order(self, terms: SearchTerms, learner: Callable[[], Learner]) -> list[int]:
        """The items with the predicted label, or all: the most alike first, else the likeliest."""
        model = learner()
        scores, kept = np.zeros(len(model)), np.ones(len(model), dtype=np.bool_)
        if terms.predicted is not None:
            kept, scores = self._predicted(model, terms.predicted)
            # The audit's items must be answered without the model's opinion.
            draws = self.store.audits.draws(only_open=True)
            drawn = self.store.copies.with_copies(each.item for each in draws)
            kept[[item for item in drawn if item < len(kept)]] = False
        if terms.like is not None:
            scores = self._likeness(model, terms.like)
        order = np.argsort(-scores, kind="stable")
        found: list[int] = order[kept[order]].tolist()
        return found

    def _predicted(self, learner: Learner, name: str) -> tuple[Any, Any]:
        label_type = self.task.label_type
        if label_type.kind == "class":
            probabilities, position = (
                np.asarray(learner.predict_proba()),
                learner.labels.index(name),
            )
            return probabilities.argmax(axis=1) == position, probabilities[:, position]
        kept = [name in map(label_type.type_of, label_type.names(x)) for x in learner.predict()]
        return np.array(kept, dtype=np.bool_), np.zeros(len(learner))

    def _likeness(self, learner: Learner, item: int) -> Any:
        """The model's own similarities if it has any, or else the cosines of n-gram vectors."""
        if (found := learner.likeness(item)) is not None:
            return found
        from labelworth.features.text import TextFeatures
        from labelworth.features.vectors import products, squared_lengths

        if self._vectors is None or self._vectors.shape[0] != len(learner):
            texts = [entry.record.text for entry in islice(self.items.entries(), len(learner))]
            self._vectors = TextFeatures(texts).encode(texts)
        lengths = np.sqrt(np.maximum(squared_lengths(self._vectors), 1e-20))
        return products(self._vectors, self._vectors[[item]])[:, 0] / lengths
