"""`Learner`: the active learning loop, as the annotator, the simulator and users all run it."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike

from labelworth import progress
from labelworth.alignment import by_item, by_position
from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.errors import InputError
from labelworth.evaluation.recall import RecallTest, SearchCounts, recall_test
from labelworth.goals import make_goal
from labelworth.learner import checks
from labelworth.learner.custom_strategy import CustomScorer, Scores
from labelworth.learner.draws import LearnerDraws, RandomDraws
from labelworth.learner.label_errors import likely_mistakes
from labelworth.learner.pool import Pool
from labelworth.learner.results import (
    ErrorsLeft,
    Explanation,
    FinalLabel,
    Mistake,
    Proposal,
    Query,
    Verdict,
)
from labelworth.learner.screening import ScreeningOrder
from labelworth.learner.selection import Selector, Unit
from labelworth.learner.state import LearnerState
from labelworth.models import build_model, default_embeddings, for_items
from labelworth.models.base import Checkpointed, Model, predictive
from labelworth.pay import Pay, PerItem
from labelworth.sources.source import Source, check_sources, named
from labelworth.strategies import check_fit, check_strategy, make_strategy, name_of
from labelworth.strategies.base import QueryContext, Rank
from labelworth.strategies.baselines import Baseline
from labelworth.tasks import make_task
from labelworth.tasks.base import LabelArray, Task, check_collection, is_labelled
from labelworth.tasks.copies import are_among
from labelworth.tasks.scale import Scale
from labelworth.tasks.text import is_missing
from labelworth.text.reprs import DisplayedList, html_table
from labelworth.types import ClassName, Item, Items, Label, Probabilities, Vectors
from labelworth.utility import Name, Utility

if TYPE_CHECKING:
    import pandas

    from labelworth.evaluation.audit import Audit, AuditQuote
    from labelworth.evaluation.drift import PoolProfile
    from labelworth.evaluation.estimator import Estimate
    from labelworth.evaluation.survey.findings import Findings
    from labelworth.features.encoders import Encoder
    from labelworth.learner.survey import Survey
    from labelworth.sources.reliability import Reliability

_FIXED = frozenset(
    {"items", "task", "labels", "answer", "seed", "model", "goal", "wanted"}
    | {"targets", "target_weights", "embeddings", "descriptions", "groups", "clusters"}
)
"""The arguments that the pool and the model are built from."""


class LabelStore(Protocol):
    """Saves each change before the learner learns it. If it raises, nothing is learned."""

    def save_labels(self, labels: Mapping[int, Label]) -> Mapping[int, Label]:
        """Store all of these labels or none, and return them as they were stored."""

    def split_note(self, answer: Label) -> tuple[Label, str]:
        """The label in an answer, and any note with it, such as a reason for exclusion."""

    def save_answer(
        self, index: int, answer: Label, source: str, worker: Any, confidence: float | None
    ) -> Label:
        """Store what a source said, and return it as it was stored."""

    def clear_label(self, index: int) -> None:
        """Store that an item has no label and no answer."""

    def saving_items(self, items: Any) -> AbstractContextManager[Any]:
        """Store items, and give them as stored to a block whose failure undoes that."""

    def search_counts(self) -> SearchCounts:
        """How far a search has come, by everyone's stored work."""


class Learner:
    """Pool-based active learning: chooses which labels to buy, and learns from them.

    By default it ranks by expected value of sample information (EVSI) per unit of cost.

    `utility`, `pay`, `uses`, `strategy`, `rank`, `unit`, `look_ahead` and `sources` can be assigned
    later, and apply from the next query. Assigning to another argument's name is refused.
    Copies of an item are queried once, and share its label in `final_labels`.
    A learner is not thread-safe. It can be pickled and deep-copied; a copy saves to no project.

    Args:
        items: lists of words for `"tagging"` and `"spans"`, strings for `"text"`, paths, bytes or
            PIL images for `"image"`, and for `"table"` an array, sparse matrix or DataFrame of
            shape (items, columns). The index of a DataFrame or Series is kept, as each result's
            `key`.
        task: one of those five names.
        labels: the class names, in the order of `predict_proba`'s columns. For regression, `None`
            or a `Scale`.
        answer: for texts, tables and images, `"one"` class, `"several"` labels (multi-label) or a
            `"number"` (regression).
        utility: what decisions are worth; 0-1 loss by default. Multi-label tasks take `LabelCosts`,
            and regression a `NumberLoss`, which is squared by default.
        pay: how labels are paid for; one for each item by default.
        uses: how many decisions the finished model will make (Carroll's nu), counted in words
            for tagging and spans. By default, one for each target.
        strategy: `"evsi"`, the name of a baseline, or your own function from a `StrategyView` to
            a score for each candidate, of which the highest is bought first.
        rank: EVSI's order: value per cost (`"ratio"`), minus cost (`"net"`) or alone (`"value"`).
        seed: the same seed and labels give the same queries.
        model: a model's name or configuration, a scikit-learn classifier, or `models.Own(yours)`.
        unit: `"word"` asks for single words instead of whole sentences.
        targets: the items that the finished model is for, if they are not the pool.
        target_weights: how often each target (or pool item) occurs in use; shape (targets,).
        embeddings: `"auto"` for a pretrained encoder that suits the task and the language, an
            encoder's hub name or folder, your own vectors of shape (items, dimensions), or a
            function from items to those. For images `"auto"` is the default, and `"none"` does
            without.
        descriptions: what some labels mean. For texts, these and the labels' names are a zero-shot
            prior.
        look_ahead: how many labels EVSI plans for (Carroll's mu). By default one, and more
            where no single label could change a decision.
        sources: who can answer, by name. Each query then names a source, and `observe` takes
            its answer.
        goal: what the labels are for: a `"model"` that will decide on future items, this pool's own
            `"labels"`, to `"find"` the items of one class, or to `"estimate"` a share or a mean.
        wanted: the class to find, or whose share to estimate.
        groups: with `goal="estimate"`, each item's group; shape (items,). Items without one form
            the group `"(missing)"`.
        clusters: with `goal="estimate"`, each item's cluster, such as the conversation of a turn;
            shape (items,). A cluster is sampled whole, and its items are queried together.

    Example:
        >>> import labelworth as lw
        >>> texts = ["win cash now", "lunch at one?", "win a cash prize", "late for lunch"]
        >>> truth = ["spam", "ham", "spam", "ham"]
        >>> learner = lw.Learner(texts, "text", ["ham", "spam"], pay=lw.PerItem(0.05))
        >>> for query in learner.query(4):
        ...     learner.teach(query.index, truth[query.index])
        >>> learner.predict(["win cash", "lunch?"])
        ['spam', 'ham']
    """

    def __init__(
        self,
        items: Items,
        task: str,
        labels: Sequence[ClassName] | Scale | None,
        *,
        answer: str = "one",
        utility: Utility | None = None,
        pay: Pay | None = None,
        uses: float | None = None,
        strategy: str | Scores = "evsi",
        rank: Rank = "ratio",
        seed: int = 0,
        model: object = None,
        unit: Unit = "item",
        targets: Items | None = None,
        target_weights: ArrayLike | None = None,
        embeddings: str
        | os.PathLike[str]
        | Vectors
        | Callable[..., Vectors]
        | Encoder
        | None = None,
        descriptions: Mapping[Name, str] | None = None,
        look_ahead: int | None = None,
        sources: Mapping[str, Source] | None = None,
        goal: str = "model",
        wanted: ClassName | None = None,
        groups: Iterable[Hashable] | None = None,
        clusters: Iterable[Hashable] | None = None,
    ) -> None:
        check_strategy(strategy)
        checks.check_amount("seed", seed, whole=True)
        made, self.goal_type = make_task(task, labels, answer), make_goal(goal, wanted=wanted)
        model, checkpoints = model if isinstance(model, Checkpointed) else (model, None)
        model = self.goal_type.model_config(model, made)
        embeddings = default_embeddings(embeddings, made)
        rows, first = checks.check_pool(made, items, targets)
        if targets is None:
            model, embeddings = for_items(model, items), by_item("embeddings", embeddings, items)
        # Given targets all stay in a large pool's sample, but weights on its items would be lost.
        may_sample = self.goal_type.delivers_model and (target_weights is None or first)
        start = first if may_sample else None
        built = build_model(
            model, made, rows, int(seed), embeddings, descriptions, start, checkpoints
        )
        self.goal_type.check(made, targets=bool(first or built.compares))

        self._pool = pool = Pool(made, rows, first, [targets, items])
        self._state = LearnerState(pool, built, int(seed))
        self._screening: ScreeningOrder | None = None
        if self.goal_type.tests_recall:
            testable = self.goal_type.strategies or ()
            self._screening = ScreeningOrder(pool, self.goal_type.wanted_class(made), testable)
        self.survey: Survey | None = None
        if self.goal_type.draws_sample:
            from labelworth.learner import survey

            self.survey = survey.Survey(self._state, self.goal_type.wanted_class(made))
        self._extend_survey(*self._memberships(items, len(pool), groups, clusters))
        self._audits = 0
        self._uses: float | None = None
        self.label_store: LabelStore | None = None
        self.draws: RandomDraws = LearnerDraws(self._state, self.goal_type)
        self.rechecked: set[int] = set()
        """The items whose label has had a second look, and so is no longer listed as a mistake."""
        self.listed: dict[int, Label] = {}
        """The label that each item had when `mistakes` listed it."""
        self.disputed: set[int] = set()
        """A project's items whose labels are trained on, but not returned until reviewed."""

        self.sources, self.strategy, self.look_ahead = sources, strategy, look_ahead
        self.rank, self.unit, self.utility, self.uses, self.pay = rank, unit, utility, uses, pay
        weights = by_item("target_weights", target_weights, items if targets is None else targets)
        self._target_weights = checks.check_weights(weights, first or len(pool))

    def _memberships(self, items: Items, count: int, groups: Any, clusters: Any) -> list[list[Any]]:
        """The checked groups and clusters of that many items."""
        given = {"groups": groups, "clusters": clusters}
        return [
            checks.check_members(x, by_item(x, given[x], items), count, self.goal_type)
            for x in given
        ]

    def _extend_survey(self, groups: list[Any], clusters: list[Any]) -> None:
        if self.survey is not None and groups:
            self.survey.extend(groups, clusters)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            raise InputError(
                f"`{name}` cannot be changed once a learner is made; make a new Learner with it, "
                "and give this one's `labelled` to its `teach_all`"
            )
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._pool)

    def __repr__(self) -> str:
        return (
            f"<Learner {self.task.name}: {len(self)} items, {len(self.labelled)} labelled, "
            f"{name_of(self.strategy)}, {self.pay}>"
        )

    def _repr_html_(self) -> str:
        sizes = {"task": self.task.name, "items": len(self), "labelled": len(self.labelled)}
        settings = {"goal": self.goal, "strategy": name_of(self.strategy), "pay": self.pay}
        return html_table([{**sizes, "labels": self.task.scale or self.labels, **settings}])

    def __getstate__(self) -> dict[str, Any]:
        own = isinstance(self.draws, LearnerDraws)
        draws = self.draws if own else LearnerDraws(self._state, self.goal_type)
        return {**vars(self), "label_store": None, "draws": draws}

    # What it was built with.

    @property
    def task(self) -> Task:
        """The item type and the label type."""
        return self._state.task

    @property
    def model(self) -> Model:
        """The model, which has been taught every label and answer."""
        return self._state.model

    @property
    def seed(self) -> int:
        """The seed of every random choice."""
        return self._state.seed

    @property
    def goal(self) -> str:
        """The name of the goal."""
        return self.goal_type.name

    @property
    def labels(self) -> list[Name]:
        """The class names in the order of `predict_proba`'s columns; for spans, the IOB2 tags."""
        return list(self.task.labels)

    @property
    def keys(self) -> list[Hashable]:
        """Each pool item's entry in the pandas index that it came with, or else its position."""
        return [self._pool.key(self._pool.first + index) for index in range(len(self))]

    # Settings that may be assigned.

    @property
    def utility(self) -> Utility:
        """What decisions are worth, with a row for each of `labels` in order."""
        return self._utility

    @utility.setter
    def utility(self, utility: Utility | None) -> None:
        self._utility = checks.check_utility(self.task, utility, self._uses)

    @property
    def uses(self) -> float:
        """How many decisions the finished model will make."""
        units = int(self._pool.offsets[self._pool.first or len(self)])
        return self.task.decisions_in(units) if self._uses is None else self._uses

    @uses.setter
    def uses(self, uses: float | None) -> None:
        checked = None if uses is None else checks.check_amount("uses", uses)
        checks.check_utility_size(self._utility, checked)
        self._uses = checked

    @property
    def pay(self) -> Pay:
        """How labels are paid for: by default as the first exact source is, or else one each."""
        exact = (source.pay for source in self.sources.values() if source.exact)
        return self._pay or self.task.check_pay(next(exact, PerItem(1)))

    @pay.setter
    def pay(self, pay: Pay | None) -> None:
        self._pay = None if pay is None else self.task.check_pay(pay)

    @property
    def sources(self) -> Mapping[str, Source]:
        """Who can answer, by name. If empty, exact labels are bought at `pay`."""
        return MappingProxyType(self._state.sources)

    @sources.setter
    def sources(self, sources: Mapping[str, Source] | None) -> None:
        self.goal_type.check(self.task, sources=bool(sources))
        checked = {} if sources is None else check_sources(sources)
        for source in checked.values():
            self.task.check_pay(source.pay)
        self._state.set_sources(checked)

    @property
    def strategy(self) -> str | Scores:
        """The name of the query strategy, or your own function."""
        return self._strategy

    @strategy.setter
    def strategy(self, strategy: str | Scores) -> None:
        check_fit(check_strategy(strategy), self.task, None)
        if self.survey is not None:
            self.goal_type.check_strategy("your own" if callable(strategy) else strategy)
        self._strategy = strategy
        if self._screening:
            self._screening.follow(strategy)

    @property
    def rank(self) -> Rank:
        """How EVSI sets value against cost."""
        return self._rank

    @rank.setter
    def rank(self, rank: Rank) -> None:
        checks.check_choice("rank", rank, get_args(Rank))
        self._rank = rank

    @property
    def unit(self) -> Unit:
        """Whether a query asks for a whole item or for one word."""
        return self._unit

    @unit.setter
    def unit(self, unit: Unit) -> None:
        checks.check_choice("unit", unit, get_args(Unit))
        self.task.label_type.check_unit(unit)
        self._unit = unit

    @property
    def look_ahead(self) -> int | None:
        """How many labels EVSI plans for."""
        return self._look_ahead

    @look_ahead.setter
    def look_ahead(self, look_ahead: int | None) -> None:
        if look_ahead is not None:
            checks.check_amount("look_ahead", look_ahead, whole=True, least=1)
        check_fit(self.strategy, self.task, look_ahead)
        self._look_ahead = look_ahead

    # Teaching.

    @property
    def labelled(self) -> dict[int, Label]:
        """The exact labels so far, by position, without those that are disputed in a project."""
        return {at: label for at, label in self.training_labels.items() if at not in self.disputed}

    def teach(self, index: int, label: Label) -> None:
        """Record an exact label, replacing any earlier one.

        Args:
            index: the item's position in the pool, as in `query.index`.
            label: a class name; a tag for each word, where `None` leaves a word as it was; a list
                of the labels that apply; or a number. The learner of a review's project also takes
                `"maybe"` and `"exclude: REASON"`.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach(0, "low")
            >>> learner.labelled
            {0: 'low'}
        """
        self._teach({self._pool.index(index): label})

    def teach_all(self, labels: Mapping[int, Label] | Iterable[Label | None]) -> None:
        """Record many exact labels. If any is invalid, none is recorded or saved to a project.

        Args:
            labels: a pandas Series, which is matched to the items by its index; a dict by
                position; or a list of shape (items,). `None` and NaN entries are skipped.

        Example:
            >>> import pandas as pd
            >>> import labelworth as lw
            >>> df = pd.DataFrame({"x": [9, 1, 0], "y": ["high", None, "low"]}, index=[7, 5, 6])
            >>> learner = lw.Learner(df[["x"]], "table", ["low", "high"])
            >>> learner.teach_all(df["y"])
            >>> learner.labelled
            {0: 'high', 2: 'low'}
        """
        pool, store, checked = self._pool, self.label_store, {}
        keys = self.keys if pool.first in pool.keys else None
        for index, label in by_position(labels, keys, len(self)).items():
            if not is_missing(label):
                checked[at := pool.index(index)] = label
                try:
                    pool.encode(at, label if store is None else store.split_note(label)[0])
                except InputError as error:
                    raise InputError(
                        f"the label of item {pool.key(pool.row(at))!r}: {error}"
                    ) from None
        self._teach(checked)

    def _teach(self, labels: Mapping[int, Label]) -> None:
        stored = labels if self.label_store is None else self.label_store.save_labels(labels)
        for index, label in stored.items():
            self._note_recheck(index)
            self._state.teach(index, label)

    def _note_recheck(self, index: int) -> None:
        """An exact label is a second look after noisy answers, or after `mistakes` listed it."""
        row, noisy = self._pool.row(index), self._state.noisy
        labelled = is_labelled(self._pool.labels[self._pool.span(row)]).all()
        if (noisy and noisy.has_answered(row)) or (self.was_chosen(index) and (noisy or labelled)):
            self.rechecked.add(index)

    def observe(
        self,
        index: int,
        answer: Label,
        source: str,
        worker: Hashable | None = None,
        confidence: float | None = None,
    ) -> None:
        """Record what one of the `sources` said of an item.

        Args:
            index: the item's position in the pool.
            answer: as for `teach`. A `None` tag is a word that was not answered.
            source: the source's name. An exact source's answer is also taught as the label.
            worker: who in a crowd gave the answer.
            confidence: what the source stated, from 0 to 1. How far to trust that is learned.

        Example:
            >>> import labelworth as lw
            >>> sources = {"crowd": lw.Source(lw.PerItem(0.05), accuracy=0.7, repeats=3)}
            >>> learner = lw.Learner([[0], [9]], "table", ["low", "high"], sources=sources)
            >>> for worker, answer in [("ann", "low"), ("bob", "high"), ("cy", "high")]:
            ...     learner.observe(0, answer, "crowd", worker)
            >>> learner.final_labels()[0].label
            'high'
        """
        checked = self._state.annotation(index, answer, source, worker, confidence)
        self._state.check_repeats(index, checked)
        if self.label_store is not None:
            at, who = self._pool.index(index), (checked.worker, checked.confidence)
            answer = self.label_store.save_answer(at, answer, source, *who)
        if self.sources[source].exact:
            self._note_recheck(self._pool.index(index))
        self._state.observe(index, answer, source, worker, confidence)

    def unteach(self, index: int) -> None:
        """Forget an item's label and answers, so that it may be queried again.

        Args:
            index: the item's position in the pool.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.unteach(0)
            >>> learner.labelled
            {3: 'high'}
        """
        if self.label_store is not None:
            self.label_store.clear_label(self._pool.index(index))
        self._state.unteach(index)
        self.rechecked.discard(self._pool.index(index))
        self.listed.pop(self._pool.index(index), None)

    def add_items(
        self,
        items: Items,
        *,
        groups: Iterable[Hashable] | None = None,
        clusters: Iterable[Hashable] | None = None,
    ) -> range:
        """Add unlabelled items to the pool.

        Args:
            items: of the same kind as the pool's.
            groups: with `goal="estimate"`, their groups.
            clusters: likewise, their clusters.

        Returns:
            Their positions in the pool.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.add_items([[4], [6]])
            range(4, 6)
        """
        named = None
        if groups is not None or clusters is not None:
            if self.label_store is not None:
                raise InputError("a project's groups are in its files; use `labelworth add FILE`")
            count = len(self.task.check(check_collection(items)))
            named = self._memberships(items, count, groups, clusters)
        if self.label_store is None:
            added = self._state.add_items(items)
        else:
            with self.label_store.saving_items(check_collection(items)) as stored:
                added = self._state.add_items(stored)
        self._extend_survey(*(named or [[None] * len(added)] * 2))
        return added

    def update(self) -> None:
        """Train now. Otherwise training waits until something needs the model.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.update()
        """
        self.model.update()

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its labels and utility, to one file for `labelworth.load_model`.

        Args:
            path: the file to write.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.save_model("sizes.lw")
            >>> lw.load_model("sizes.lw").predict([[8]])
            ['high']
        """
        from labelworth.saved import save_model

        about = {"labelled": len(self.labelled)}
        save_model(path, self.task, self.utility, self.model, about, self.pool_profile())

    # Predicting.

    def _predictive(self, items: Items | None, own_answers: bool) -> tuple[FloatArray, IntArray]:
        """Units by classes for new items or the pool, and where each item starts."""
        if items is not None:
            return predictive(self.model, self.task, items)
        found = self._state.reported_posterior() if own_answers else self._state.predictive()
        return found[self._pool.offsets[self._pool.first] :], self.unit_offsets

    def probabilities(self, index: int) -> FloatArray:
        """The posterior predictive distribution for one pool item.

        Args:
            index: the item's position in the pool.

        Returns:
            An array of shape (units, classes): a row for each word, or just one row.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.probabilities(1).shape
            (1, 2)
        """
        row, state = self._pool.row(index), self._state
        if self.goal_type.delivers_labels:
            return state.reported_posterior(row)
        return state.predictive(row)

    def predict_proba(self, items: Items | None = None) -> Probabilities:
        """The posterior predictive distribution, with columns in the order of `labels`.

        Args:
            items: new items, or `None` for the pool. Under `goal="labels"`, a pool item's own
                answers count too.

        Returns:
            An array of shape (items, classes). For a multi-label task it holds each label's own
            probability. For regression its shape is (items, 2): a mean and a standard deviation.
            For tagging and spans it is a list with an array of shape (words, tags) per sentence.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.predict_proba([[2], [8]]).argmax(axis=1)
            array([0, 1])
        """
        return self.task.by_item(*self._predictive(items, self.goal_type.delivers_labels))

    def predict(self, items: Items | None = None) -> list[Label]:
        """The decisions of highest expected utility.

        Args:
            items: new items, or `None` for the pool.

        Returns:
            A decision for each item, in the form of a label.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.predict()
            ['low', 'low', 'high', 'high']
        """
        found = self._predictive(items, self.goal_type.delivers_labels)
        return self.task.predictions(*found, self.utility)

    def predict_interval(self, items: Items | None = None, level: float = 0.9) -> FloatArray:
        """For regression, a central prediction interval for each item.

        Args:
            items: new items, or `None` for the pool.
            level: the probability that an interval holds its item's number.

        Returns:
            An array of shape (items, 2): the low and the high end.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [2], [3]], "table", None, answer="number")
            >>> learner.teach_all([10, 12, None, 16])
            >>> low, high = learner.predict_interval()[2]
            >>> bool(low < 14 < high)
            True
        """
        return self.task.intervals(self._predictive(items, own_answers=False)[0], level)

    def final_labels(self) -> list[FinalLabel]:
        """Each pool item's label, given its exact label, its noisy answers and the model.

        Returns:
            A `FinalLabel` for each item, in the pool's order.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> [(final.label, final.origin) for final in learner.final_labels()[:2]]
            [('low', 'exact'), ('low', 'model')]
        """
        finals = DisplayedList(self._state.final_labels())
        for index in self.disputed:
            finals[index] = replace(finals[index], label=None, probability=0.0, origin="disputed")
        return finals

    def to_frame(self) -> pandas.DataFrame:
        """`final_labels` as a DataFrame that has the items' own index. It needs pandas.

        Returns:
            A DataFrame with the columns `label`, `probability`, `origin` and `sources`.

        Example:
            >>> import pandas as pd
            >>> import labelworth as lw
            >>> df = pd.DataFrame({"x": [9, 1, 0]}, index=["c", "b", "a"])
            >>> learner = lw.Learner(df, "table", ["low", "high"])
            >>> learner.teach_all(pd.Series({"a": "low", "c": "high"}))
            >>> df.join(learner.to_frame()).loc["b", ["label", "origin"]].tolist()
            ['low', 'model']
        """
        import pandas

        return pandas.DataFrame(map(vars, self.final_labels()), self.keys).drop(columns="key")

    def errors_left(self, next: int = 100) -> ErrorsLeft:
        """How many of the final labels are wrong, and the price of removing some errors.

        The estimate rests on items that were drawn at random and given an exact label. Under
        `goal="labels"` these are among the queries, so it is known after about 100 exact labels.

        Args:
            next: how many errors to price.

        Returns:
            The estimate with its 95% interval, or else what it would cost to know.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> left = learner.errors_left()
            >>> left.known, left.low, left.high, left.cost_to_know
            (False, 0.0, 2.0, 2.0)
        """
        return self._selector().errors_left(checks.check_amount("next", next))

    def mistakes(self, n: int | None = 20, *, changed: bool = False) -> list[Mistake]:
        """The labels that are likeliest to be wrong, whether exact or from noisy answers.

        Each is judged by a model that has not learned it. To settle one, `teach` its right label,
        even if that is the same: it is then not listed again, and calibrates the probabilities.

        Args:
            n: the most to list, or `None` for all.
            changed: whether to list only those that the model has overruled in `final_labels`.

        Returns:
            The likely label errors, the likeliest first, with each item at most once.

        Example:
            >>> import labelworth as lw
            >>> rows = [[x] for x in [0, 1, 2, 3, 4, 20, 21, 22, 23, 24]]
            >>> learner = lw.Learner(rows, "table", ["low", "high"])
            >>> learner.teach_all(["low", "low", "high", "low", "low"] + ["high"] * 5)
            >>> (found,) = learner.mistakes(1)
            >>> found.index, found.label, found.suggestion
            (2, 'high', 'low')
        """
        if n is not None:
            n = min(int(checks.check_amount("n", n, whole=True)), sys.maxsize)
        ranked = likely_mistakes(self._state, self.rechecked, self.listed, changed)
        found = DisplayedList(itertools.islice(ranked, n))
        # Exact labels for these are then a fair test of the model, and not mere corrections.
        self._state.annotations.queried.update(self._pool.row(each.index) for each in found)
        self.listed |= {each.index: each.label for each in found}
        return found

    def reliability(self) -> dict[str, Reliability]:
        """How often each noisy source is right, and each of its workers.

        Returns:
            A `Reliability` for each source that is not exact, by name.

        Example:
            >>> import labelworth as lw
            >>> sources = {"crowd": lw.Source(lw.PerItem(0.05), accuracy=0.7, repeats=3)}
            >>> learner = lw.Learner([[0], [9]], "table", ["low", "high"], sources=sources)
            >>> for worker, answer in [("ann", "low"), ("bob", "high"), ("cy", "high")]:
            ...     learner.observe(0, answer, "crowd", worker)
            >>> crowd = learner.reliability()["crowd"]
            >>> crowd.answers, list(crowd.workers)
            (3, ['ann', 'bob', 'cy'])
        """
        state, pool = self._state, self._pool
        if not state.noisy:
            return {}
        chosen = {row - pool.first for row in state.annotations.queried} - set(self.draws.drawn())
        return state.noisy.aggregator.reliabilities(pool.mask(chosen))

    # Querying.

    def _selector(self) -> Selector:
        given, model = self.strategy, self.model
        own = self.goal_type.default_strategy(self.task, model) if given == "evsi" else None
        if callable(given):
            own = Baseline(CustomScorer(given, self._pool), per_cost=False)
        return Selector(
            state=self._state,
            goal=self.goal_type,
            strategy=own or make_strategy(name_of(given), model.default_strategy),
            utility=self.utility,
            pay=self.pay,
            uses=self._uses,
            rank=self.rank,
            unit=self.unit,
            look_ahead=self.look_ahead,
            target_weights=self._target_weights,
            draws=self.draws,
        )

    def query(
        self,
        n: int | None = None,
        *,
        budget: float | None = None,
        exclude: Iterable[int] = (),
        pending: Iterable[int] = (),
        source: str | None = None,
    ) -> list[Query]:
        """The best labels to buy next. Nothing is marked as labelled.

        Args:
            n: how many; by default one, or as many as `budget` should pay for.
            budget: the most that their expected prices may add up to.
            exclude: positions of items to pass over.
            pending: positions of items that someone is labelling now. They are passed over too,
                and their near duplicates are worth less.
            source: the only source to ask.

        Returns:
            The queries, the best first. Each is valued as if those before it had been answered.
            Under `goal="estimate"` they are a probability sample, to be answered in this order.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> [query.index for query in learner.query(5, exclude=[1])]
            [2]
        """
        if n is not None:
            n = min(int(checks.check_amount("n", n, whole=True)), sys.maxsize)
        elif budget is None:
            n = 1
        ranking = self.ranking(n, budget=budget, exclude=exclude, pending=pending, source=source)
        return DisplayedList(progress.tracked(itertools.islice(ranking, n), "Choosing items", n))

    def ranking(
        self,
        wanted: int | None = 1,
        *,
        budget: float | None = None,
        exclude: Iterable[int] = (),
        pending: Iterable[int] = (),
        source: str | None = None,
    ) -> Iterator[Query]:
        """`query` as a lazy iterator. Teach only when you have taken all that you want from it.

        Args:
            wanted: about how many queries will be taken.
            budget: as for `query`.
            exclude: as for `query`.
            pending: as for `query`.
            source: as for `query`.

        Returns:
            The queries, the best first.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> next(learner.ranking(exclude=[2])).index
            1
        """
        if wanted is not None:
            checks.check_amount("wanted", wanted, whole=True)
        passed, held = (
            self._pool.indices("exclude", exclude),
            self._pool.indices("pending", pending),
        )
        excluded, busy = self._pool.units(passed), self._pool.units(held)
        if source is not None:
            named(self.sources, source)
        money = checks.check_budget(budget)
        if self.survey is not None:
            exact = (name for name, each in self.sources.items() if each.exact and each.for_sale)
            source = source or next(exact, None)
            return self.survey.queries(
                wanted,
                money,
                self._pool.rows_of(np.concatenate([excluded, busy])).tolist(),
                source=source,
                pay=self.pay if source is None else self.task.check_pay(self.sources[source].pay),
                uniform=self.strategy == "random",
            )
        selector = self._selector()
        ranking = selector.ranking(wanted, money, excluded, busy, source)
        if self.goal_type.delivers_labels and not callable(self.strategy):
            ranking = selector.with_draws(ranking, money, set(passed), set(held))
        if self._screening:
            return self._screening.record(ranking, np.concatenate([excluded, busy]))
        return ranking

    def suggest(self, index: int, source: str | None = None) -> Query:
        """The suggestion and the price for one item of your own choosing.

        Args:
            index: the item's position in the pool.
            source: whose price to give; by default the learner's `pay`.

        Returns:
            A query without a value.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.suggest(2)
            Query(index=2, key=2, cost=1.0, score=0.0, suggestion='high')
        """
        if source is not None:
            named(self.sources, source)
        return self._selector().suggest(index, source)

    def values(self, indices: Iterable[int] | None = None) -> FloatArray:
        """The one-step EVSI of items, whatever the strategy.

        Unlike `query` it does not sample the targets, so its time grows as items times targets.

        Args:
            indices: the items' positions, or `None` for the whole pool.

        Returns:
            An array of shape (indices,), with zero for an item that is labelled.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.values([0, 3])
            array([0., 0.])
        """
        asked = range(len(self)) if indices is None else indices
        return self._selector().values(self._pool.indices("indices", asked))

    def explain(self, index: int, most: int = 10) -> Explanation:
        """Which decisions a label for this item could change, and what each change is worth.

        Args:
            index: the item's position in the pool.
            most: the most changes to list.

        Returns:
            The item's EVSI, and the changes that add most to it.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [4], [5], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> change = next(c for c in learner.explain(2).changes if c.index == 1)
            >>> change.now, change.if_labelled, change.then
            ('low', 'high', 'high')
        """
        return self._selector().explain(index, int(checks.check_amount("most", most, whole=True)))

    def consider(
        self, item: Item, *, budget: float | None = None, to_come: int | None = None
    ) -> Verdict:
        """Whether an item of a stream is worth its price (selective sampling).

        The pool is left as it was. To learn from the item, call `add_items` and `teach`.

        Args:
            item: one item.
            budget: the money that is left.
            to_come: how many items will follow. The item must then be among the best of those that
                the money can buy, judged by a sample of the pool.

        Returns:
            A verdict, which is true if the item's label should be bought.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> learner.consider([5], budget=0.5).reason
            'it costs more than the budget has left'
        """
        if to_come is not None:
            checks.check_amount("to_come", to_come, whole=True)
        return self._selector().consider(item, checks.check_budget(budget), to_come)

    def synthesize(
        self,
        candidates: Callable[[np.random.Generator], Items] | Items | None = None,
        *,
        bounds: ArrayLike | None = None,
    ) -> Proposal:
        """The best item to have labelled from outside the pool (membership query synthesis).

        Args:
            candidates: the items to choose from, or a function from a random generator to those.
            bounds: instead, for a numeric table, the lowest and highest value of each column;
                shape (columns, 2).

        Returns:
            The item, with its label's value and price.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> 0 <= float(learner.synthesize(bounds=[[0, 10]]).item[0]) <= 10
            True
        """
        return self._selector().synthesize(candidates, bounds)

    # Measuring.

    def recall_test(
        self, target: float = 0.95, confidence: float = 0.95, order: Iterable[int] | None = None
    ) -> RecallTest:
        """Under `goal="find"`, whether enough is found. It may be asked after every label.

        Args:
            target: the share of the wanted items that must be found.
            confidence: one minus the probability of wrongly saying so.
            order: your own record of the positions that were read, best first or at random. By
                default the evidence is the order of the queries.

        Returns:
            The test, which is true if the target is met.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [9]], "table", ["no", "yes"], goal="find", wanted="yes")
            >>> learner.teach(1, "yes")
            >>> test = learner.recall_test()
            >>> test.met, test.found, test.unread
            (False, 1, 1)
        """
        if self._screening is None:
            raise InputError('recall_test is for a search; give goal="find" and `wanted`')
        if self.label_store is not None and order is None:
            return recall_test(self.label_store.search_counts(), target, confidence)
        return recall_test(self._screening.counts(order), target, confidence)

    def estimate(
        self,
        group: Hashable | None = None,
        minus: Hashable | None = None,
        *,
        label: ClassName | None = None,
        generalise: bool = False,
    ) -> Estimate:
        """Under `goal="estimate"`, the pool's share of a label, or the mean of its numbers.

        The interval is valid however wrong the noisy sources are. It allows for any answer to a
        query that was passed over, and to added items until some of them are sampled.

        Args:
            group: one of the `groups`, or `None` for the whole pool.
            minus: another group, whose figure is subtracted.
            label: whose share to give; by default that of `wanted`.
            generalise: whether the interval is for further items like the pool's, which is then
                taken as a random sample of items, or of `clusters`.

        Returns:
            The `value`, its 95% interval `low` to `high`, and the counts `answered` and `skipped`.

        Raises:
            InputError: No sampled item of the group has a label yet.

        Example:
            >>> import labelworth as lw
            >>> rows, truth = [[x] for x in range(500)], ["no"] * 300 + ["yes"] * 200
            >>> learner = lw.Learner(rows, "table", ["no", "yes"], goal="estimate", wanted="yes")
            >>> learner.teach_all({q.index: truth[q.index] for q in learner.query(50)})
            >>> share = learner.estimate()
            >>> share.low < 0.4 < share.high, share.answered
            (True, 50)
        """
        return self.findings().estimate(group, minus, label, generalise)

    def estimate_price(self, width: float) -> AuditQuote | None:
        """Under `goal="estimate"`, what narrower intervals should take.

        Args:
            width: the widest acceptable interval, for the whole pool and for each group.

        Returns:
            The further `items` and their `cost`, or `None` if too few numbers are known to tell.

        Example:
            >>> import labelworth as lw
            >>> rows, truth = [[x] for x in range(500)], ["no"] * 300 + ["yes"] * 200
            >>> learner = lw.Learner(rows, "table", ["no", "yes"], goal="estimate", wanted="yes")
            >>> learner.teach_all({q.index: truth[q.index] for q in learner.query(50)})
            >>> learner.estimate_price(0.5).items
            0
        """
        return self.findings().price(width)

    def sample_weights(self) -> FloatArray:
        """Under `goal="estimate"`, how many of the pool's items each labelled item stands for.

        Returns:
            An array of shape (items,), which is zero outside the sample.

        Example:
            >>> import labelworth as lw
            >>> rows, truth = [[x] for x in range(500)], ["no"] * 300 + ["yes"] * 200
            >>> learner = lw.Learner(rows, "table", ["no", "yes"], goal="estimate", wanted="yes")
            >>> learner.teach_all({q.index: truth[q.index] for q in learner.query(50)})
            >>> round(learner.sample_weights().sum())
            500
        """
        return self.findings().item_weights()

    def audit(self) -> Audit:
        """Measure the model as it now is, on a random sample of the unlabelled items.

        Returns:
            An audit, which teaches nothing. Each has a sample of its own, which the seed and the
            number of earlier audits decide.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9], [10]], "table", ["low", "high"])
            >>> learner.teach_all({0: "low", 3: "high"})
            >>> sorted(learner.audit().draw(2))
            [1, 2]
        """
        from labelworth.evaluation.audit import FrozenAudit

        self._audits += 1
        groups = self.near_copies() if self.goal_type.delivers_model else self.originals
        return FrozenAudit(self, self.item_words, self._audits, groups)

    # For labelworth's own projects, audits, simulator and adapters. Not part of the public API.

    @property
    def training_labels(self) -> dict[int, Any]:
        """`labelled`, with the disputed labels too."""
        return self._pool.labelled()

    @property
    def copied_labels(self) -> dict[int, Any]:
        """The exact labels that items without one of their own take from their copies."""
        copies, first, own = self._state.copies, self._pool.first, self.training_labels
        givers = copies.givers[copies.labelled] - first
        return {
            at: own[giver]
            for at, giver in zip((copies.labelled - first).tolist(), givers, strict=True)
        }

    @property
    def originals(self) -> IntArray:
        """For each pool item, the position of its first copy, or its own; shape (items,)."""
        return self._pool.originals[self._pool.first :] - self._pool.first

    def near_copies(self) -> IntArray:
        """`originals`, with each labelled item's near copies in its group too."""
        from labelworth.evaluation.near_copies import near_copy_groups

        if not self._pool.has_copies:
            return self.originals
        items, labelled = self._pool.items(), self.training_labels
        return near_copy_groups(self.task, items, self.originals, labelled)

    def has_learned(self, items: Items) -> BoolArray:
        """Whether each of these items is a copy of one that has a label or an answer."""
        pool, task = self._pool, self.task
        rows = [*(pool.first + at for at in self.training_labels), *self._state.annotations.by_item]
        hashes = pool.content_hashes[pool.offsets[rows]]
        return are_among(task, task.check(items), pool.items(), hashes)

    def leave_groups_out(self, groups: IntArray) -> FloatArray | None:
        """The pool's predictions, a labelled item's being without the labels of its group.

        They are NaN where that takes training, and `None` if it does for all.
        """
        pool, numbers = self._pool, np.append(np.full(self._pool.first, -1), groups)
        if self._state.noisy or (found := self.model.leave_groups_out(numbers)) is None:
            return None
        found[pool.units(self.model.not_held_out() - pool.first)] = np.nan
        return found[pool.offsets[pool.first] :]

    @property
    def pool_items(self) -> Any:
        """The pool's items, as the task has checked them."""
        return self._pool.items()

    def aggregated_answers(self) -> tuple[LabelArray, FloatArray] | None:
        """Each unit's label by its noisy answers alone, and what they say; `None` without any.

        Returns:
            The encoded labels, shape (units,), and a row for each unit: a likelihood of each
            class, scaled to sum to one, or else a mean and a deviation.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [9]], "table", ["low", "high"])
            >>> learner.teach(0, "low")  # Exact, so not among the noisy answers.
            >>> print(learner.aggregated_answers())
            None
        """
        noisy, first = self._state.noisy, self._pool.offsets[self._pool.first]
        if not noisy or not noisy.has_answers:
            return None
        if len(noisy.aggregator.voted) != len(self._pool.labels):  # The pool has grown.
            noisy.refresh()
        return noisy.aggregator.voted[first:], noisy.evidence()[first:]

    @property
    def answer_count(self) -> int:
        """How many answers the sources have given."""
        return self._state.annotations.size

    @property
    def unit_offsets(self) -> IntArray:
        """Where each pool item starts among the pool's units; shape (items + 1,)."""
        offsets = self._pool.offsets[self._pool.first :]
        return offsets - int(offsets[0])

    @property
    def item_words(self) -> FloatArray:
        """The words paid for in each pool item, and one for a table row; shape (items,)."""
        return self._pool.words[self._pool.first :]

    def pool_profile(self) -> PoolProfile | None:
        """Aggregates of the pool with which new items can be compared.

        Returns:
            The profile that a saved model carries, or `None` if the pool is too small.

        Example:
            >>> import labelworth as lw
            >>> print(lw.Learner([[0], [9]], "table", ["low", "high"]).pool_profile())
            None
        """
        from labelworth.evaluation.drift import PoolProfile

        return PoolProfile.of(self.task, self._pool.rows, self.model)

    def findings(self) -> Findings:
        """All that the sample shows, under `goal="estimate"`.

        Returns:
            The pool, its sample and its labels, from which every estimate is made.

        Example:
            >>> import labelworth as lw
            >>> rows = [[x] for x in range(50)]
            >>> learner = lw.Learner(rows, "table", ["no", "yes"], goal="estimate", wanted="yes")
            >>> learner.findings().values.shape
            (50, 2)
        """
        if self.survey is None:
            raise InputError(
                'an estimate needs a probability sample; give goal="estimate", or use `audit`'
            )
        return self.survey.findings(self.pay, self.disputed)

    def check_index(self, index: int) -> int:
        """The position as a plain `int`, or an `InputError` if the pool has no such item."""
        return self._pool.index(index)

    def was_screened(self, index: int) -> bool:
        """Whether a search queried this item, in an order that the recall test can use."""
        return self._screening is not None and self._screening.was_queried(index)

    def was_chosen(self, index: int) -> bool:
        """Whether a query or `mistakes` named this item."""
        return self._pool.row(index) in self._state.annotations.queried

    def decline(self, index: int, source: str) -> None:
        """Record that a source has no further answer for an item, so that it is not asked again."""
        self._state.annotations.declined[source].add(self._pool.row(index))
        if self._state.noisy:
            self._state.noisy.refresh()

    def set_seen(self, counts: Mapping[str, int]) -> None:
        """Record how many of the first items each of these abstaining sources has looked at."""
        seen = {name: self._pool.first + count for name, count in counts.items()}
        if self._state.noisy and seen != self._state.annotations.seen:
            self._state.annotations.seen = seen
            self._state.noisy.refresh()

    def query_context(self, indices: list[int]) -> QueryContext:
        """What a strategy would see with these items, in ascending order, as the candidates."""
        return self._selector().context(self._pool.units(indices))

    def likeness(self, index: int) -> FloatArray | None:
        """How alike each pool item is to one of them.

        Args:
            index: the item to compare with.

        Returns:
            Similarities of shape (items,), or `None` if the model has none.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner([[0], [1], [9]], "table", ["low", "high"])
            >>> _, near, far = learner.likeness(0)
            >>> bool(near > far)
            True
        """
        found = self.model.likeness(self._pool.row(index))
        return None if found is None else found[self._pool.first :]

    def withhold(self, index: int) -> None:
        """Forget an item's exact label but keep its answers, without saving that."""
        self._state.unteach(index, keep_answers=True)

    def load_items(self, items: Items) -> None:
        """Add items that are stored already."""
        self._extend_survey(*[[None] * len(self._state.add_items(items))] * 2)

    def load_copies(self, originals: Mapping[int, int]) -> None:
        """Take a project's groups of copies, in place of those with equal content.

        Args:
            originals: for each copy, the item of which it is a copy.

        Example:
            >>> import labelworth as lw
            >>> learner = lw.Learner(["a cat", "a dog", "one cat"], "text", ["cat", "dog"])
            >>> learner.load_copies({2: 0})
            >>> int(learner.originals[2])
            0
        """
        self._pool.state_originals(originals)

    def load(
        self, index: int, label: Any, answers: Sequence[Any] | None = None, queried: bool = False
    ) -> None:
        """Replace what is known of an item with what is stored already.

        Args:
            index: the item's position in the pool.
            label: its exact label, or `None`.
            answers: its noisy answers as (answer, source, worker, confidence), if it has had any.
            queried: with `answers`, whether a query or an audit chose it for its exact label.
        """
        state = self._state
        if answers is not None:
            state.load_answers(index, answers)
        elif not self.task.label_type.is_complete(label):
            state.unteach(index)
        if label is not None:
            if answers is not None:
                rows = state.annotations.queried
                (rows.add if queried else rows.discard)(self._pool.row(index))
            state.teach(index, label)
