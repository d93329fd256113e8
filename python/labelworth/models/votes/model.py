"""A model of the true label from the votes of the candidates that are being compared.

P(class) is a softmax of the summed weights of the candidates that chose the class, plus a bias,
with one more outcome for the classes that got no vote. The weights have a Laplace posterior.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelworth.alignment import by_item, is_pandas
from labelworth.arrays import Float32Array, FloatArray, IntArray, offsets_of, ranges
from labelworth.errors import InputError, listing
from labelworth.models.base import Coupling, Model, ModelConfig, ModelInputs, Standing
from labelworth.models.votes.outcomes import UNVOTED, Outcomes, centred, softmax
from labelworth.models.votes.prior import Prior
from labelworth.models.votes.scores import ScoreModel
from labelworth.tasks.base import UNLABELLED, Items, Label, Task
from labelworth.tasks.rows import Rows
from labelworth.utility import Name, Utility

Candidate = Sequence[Label] | Callable[[Any], Sequence[Label]]


def _in_order(candidates: Mapping[str, Candidate], items: Any) -> dict[str, Candidate]:
    return {name: by_item(f"candidate {name!r}", each, items) for name, each in candidates.items()}


class Votes(ModelConfig):
    """The model for active model selection: which of some candidate models is best on these items?

    A conditional logit predicts the true label from the candidates' votes, with a Laplace
    approximation to the posterior of its weights. A candidate's score counts the labelled items at
    their labels and the others at their expected utility, so it is not biased by which were chosen.

    Args:
        candidates: By name, each one's predictions for the items in order, or a function (or an
            object's `predict`) that makes them from the items. A prediction is a label or one of
            the utility's decisions; for tagging and spans, a list with one for each word.
        weight_sd: The prior standard deviation of a candidate's weight. By default it is fitted to
            the labels.

    Examples:
        >>> import labelworth as lw
        >>> from labelworth.models import Votes
        >>> truth = ["ham", "spam", "ham", "spam"]
        >>> votes = Votes({"old": ["ham"] * 4, "new": truth})
        >>> learner = lw.Learner(["a", "b", "c", "d"], "text", ["ham", "spam"], model=votes)
        >>> for query in learner.query(2):
        ...     learner.teach(query.index, truth[query.index])
        >>> learner.model.standings()[0].name
        'new'
    """

    def __init__(
        self, candidates: Mapping[str, Candidate], *, weight_sd: float | None = None
    ) -> None:
        try:
            named = candidates.items()  # A DataFrame has them too, though it is no Mapping.
        except AttributeError:
            raise InputError(
                "give the candidates by name: Votes({'first': predictions, ...})"
            ) from None
        given = {str(name): getattr(each, "predict", each) for name, each in named}
        self.candidates = _in_order(given, next(filter(is_pandas, given.values()), None))
        if len(self.candidates) < 2:
            raise InputError(f"a comparison needs two candidates or more, not {len(candidates)}")
        if weight_sd is not None and not 0 < weight_sd < np.inf:
            raise InputError(f"weight_sd must be above zero, not {weight_sd}")
        self.weight_sd = weight_sd

    @property
    def uses_vectors(self) -> bool:
        return False

    def for_items(self, items: Any) -> Votes:
        return Votes(_in_order(self.candidates, items), weight_sd=self.weight_sd)

    def build(self, inputs: ModelInputs) -> VoteModel:
        return VoteModel(self, inputs.task, inputs.items, inputs.seed)


class VoteModel(Model):
    """The posterior over labels given the votes, and from it the ranking of the candidates."""

    default_strategy = "contenders"
    compares = True

    def __init__(self, config: Votes, task: Task, items: Items, seed: int) -> None:
        self.names = list(config.candidates)
        self._candidates, self._task, self._seed = config.candidates, task, seed
        self._codes = {name: code for code, name in enumerate(task.labels)}
        self._offsets = offsets_of(task.sizes(items))
        self.classes: IntArray = np.full(self._offsets[-1], UNLABELLED)
        self._gains: tuple[Utility, FloatArray, Float32Array] | None = None
        self._set_answers(self._answers(items))

        self.prior = Prior(len(self.names), len(task.labels), config.weight_sd)
        self._reset()

    def standings(self, utility: Utility | None = None, weights: Any = None) -> list[Standing]:
        """The candidates, best first, by their expected utility per decision on the items.

        `weights` gives each unit's share of the decisions, if they are not all equal.
        """
        score_model = self.score_model(self._task.align(utility), weights)
        constants, labels = self.prior.constants, int((self.classes != UNLABELLED).sum())
        error_rate = 1 - float(self.probabilities().max(axis=1).mean())
        return score_model.standings(
            self.names,
            degrees_of_freedom=constants.degrees_of_freedom,
            spread=constants.spread,
            spread_of_leads=constants.spread_of_leads(len(self.names), labels, error_rate),
        )

    def score_model(self, utility: Utility, weights: FloatArray | None = None) -> ScoreModel:
        """The joint posterior of the candidates' scores."""
        self.update()
        if self._gains is None or self._gains[0] != utility:
            utilities = self._utilities(utility)
            self._gains = (utility, utilities, self.outcomes.gains(utilities))
        _, utilities, gains = self._gains
        shares = np.ones(len(self.classes)) if weights is None else np.asarray(weights, float)
        if shares.shape != self.classes.shape or not (shares >= 0).all() or not shares.any():
            raise InputError(f"weights needs {len(self.classes)} numbers, none below zero")
        shares = shares / shares.sum()
        known = np.flatnonzero(self.classes != UNLABELLED)
        observed = utilities[self.classes[known, None], self.outcomes.answers[known]]
        labelled_utility = shares[known] @ observed
        shares[known] = 0
        return ScoreModel(
            self.outcomes,
            self.outcome_probabilities,
            self.covariance,
            gains,
            shares,
            labelled_utility,
            self._seed,
        )

    def add_items(self, items: Items) -> None:
        answers = self._new_answers(items)
        self._offsets = offsets_of(np.append(np.diff(self._offsets), self._task.sizes(items)))
        self.classes = np.append(self.classes, np.full(len(answers), UNLABELLED))
        self._set_answers(np.concatenate([self.outcomes.answers, answers]))

    def drop_items(self, count: int) -> None:
        self._offsets = self._offsets[: len(self._offsets) - count]
        self.classes = self.classes[: self._offsets[-1]]
        self._set_answers(self.outcomes.answers[: self._offsets[-1]])

    def teach(self, item: int, classes: IntArray) -> None:
        self.classes[self._offsets[item] : self._offsets[item + 1]] = classes
        self._stale = True

    def update(self) -> None:
        if self._stale:
            self._fit()
            self.outcome_probabilities = self._probabilities_of(self.outcomes)
            self._probabilities = self.outcomes.by_class(self.outcome_probabilities)
            self._stale = False

    def probabilities(self, items: IntArray | None = None) -> FloatArray:
        self.update()
        if items is None:
            return self._probabilities
        return self._probabilities[ranges(self._offsets[items], self._offsets[items + 1])]

    def predict_proba(self, items: Items) -> FloatArray:
        self.update()
        outcomes = Outcomes(self._new_answers(items), len(self._task.labels))
        return outcomes.by_class(self._probabilities_of(outcomes))

    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        self.update()
        return _VoteCoupling(self, candidates, targets)

    def variances(self, units: IntArray) -> FloatArray:
        self.update()
        rows, offsets = self.outcomes.rows_of(units)
        contrasts = self.outcomes.contrasts(rows, self.outcome_probabilities, offsets)
        variances = np.einsum("rp,rp->r", contrasts @ self.covariance, contrasts)
        return np.add.reduceat(variances, offsets[:-1]) / np.diff(offsets)

    def _probabilities_of(self, outcomes: Outcomes) -> FloatArray:
        logits = outcomes.features @ self._weights.astype(np.float32)
        return softmax(logits.astype(np.float64), outcomes.offsets)

    def _set_answers(self, answers: IntArray) -> None:
        self.outcomes = Outcomes(answers, len(self._task.labels))
        self._gains = None
        self._stale = True

    def _reset(self) -> None:
        self._weights, self._weight_sd = self.prior.mean, self.prior.weight_sd
        self.covariance = np.asarray(
            np.linalg.inv(self.prior.precision(self._weight_sd)), np.float64
        )

    def _fit(self) -> None:
        """Newton's method, halving any step that does not raise the posterior.

        Near the mode, the weights' prior standard deviation is updated too, until both converge.
        """
        rows, offsets = self.outcomes.rows_of(np.flatnonzero(self.classes != UNLABELLED))
        if not len(rows):
            self._reset()
            return
        features = self.outcomes.features[rows].astype(np.float64)
        observed = self.outcomes.observed(rows, self.classes)

        def loss(weights: FloatArray, precision: FloatArray) -> float:
            away = weights - self.prior.mean
            fit = observed @ np.log(softmax(features @ weights, offsets) + 1e-300)
            return float(away @ precision @ away / 2 - fit)

        weights, weight_sd = self._weights, self._weight_sd
        for _ in range(50):
            precision = self.prior.precision(weight_sd)
            probabilities = softmax(features @ weights, offsets)
            scaled = centred(features, probabilities, offsets) * np.sqrt(probabilities)[:, None]
            covariance = np.asarray(np.linalg.inv(precision + scaled.T @ scaled), np.float64)
            gradient = (observed - probabilities) @ features
            gradient -= precision @ (weights - self.prior.mean)
            step = covariance @ gradient
            distance = step @ gradient
            if distance >= 1e-2:
                before = loss(weights, precision)
                while loss(weights + step, precision) > before:
                    step /= 2
            weights = weights + step
            if distance < 1:
                last, weight_sd = weight_sd, self.prior.updated_sd(weight_sd, weights, covariance)
                if distance < 1e-2 and abs(weight_sd / last - 1) < 1e-2:
                    break
        self._weights, self._weight_sd, self.covariance = weights, weight_sd, covariance

    def _utilities(self, utility: Utility) -> FloatArray:
        """Shape (classes, answer codes): the utility of taking each answer as the decision."""
        given = np.zeros(len(self._codes), dtype=np.bool_)
        given[self.outcomes.answers] = True
        utilities = np.zeros((len(self._task.labels), len(self._codes)))
        for weight, use in utility.end_uses:
            column = {name: position for position, name in enumerate(use.decisions)}
            for answer, code in self._codes.items():
                if answer in column:
                    utilities[:, code] += weight * use.matrix[:, column[answer]]
                elif given[code]:
                    utilities[:, code] += weight * self._as_class(use, answer, code)
        return utilities

    def _as_class(self, use: Utility, answer: Name, code: int) -> FloatArray:
        """An answer that is a class but no decision leads to the best decision for that class."""
        if code >= len(self._task.labels):
            unit, candidate = np.argwhere(self.outcomes.answers == code)[0]
            item = np.searchsorted(self._offsets, unit, side="right") - 1
            raise InputError(
                f"candidate {self.names[candidate]!r} predicts {answer!r} for item {item}, which "
                f"is none of {listing(dict.fromkeys([*use.classes, *use.decisions]))}"
            )
        return use.matrix[:, use.matrix[code].argmax()]

    def _new_answers(self, items: Items) -> IntArray:
        if stored := [name for name, made in self._candidates.items() if not callable(made)]:
            raise InputError(
                f"there are no predictions of {listing(stored)} for new items; give those "
                "candidates as functions, or start a comparison on the larger pool"
            )
        return self._answers(items)

    def _answers(self, items: Items) -> IntArray:
        """Shape (units, candidates): the code of each prediction."""
        sizes, codes = self._task.sizes(items), self._codes
        answers = np.empty((sizes.sum(), len(self.names)), dtype=np.int64)
        for column, (name, candidate) in enumerate(self._candidates.items()):
            made: Any = candidate(_plain(items)) if callable(candidate) else candidate
            if isinstance(made, str) or not isinstance(made, Iterable):
                raise InputError(f"candidate {name!r} must give a list of predictions")
            # The elements of a tensor are tensors, which are no names.
            made = np.asarray(made).tolist() if hasattr(made, "__array__") else list(made)
            if len(made) != len(sizes):
                raise InputError(
                    f"candidate {name!r} has {len(made)} predictions for {len(sizes)} items"
                )
            made = self._task.unit_predictions(name, made, sizes)
            try:
                for answer in dict.fromkeys(made):
                    codes.setdefault(answer, len(codes))
            except TypeError:
                raise InputError(
                    f"candidate {name!r} must predict one name for each item"
                ) from None
            answers[:, column] = [codes[answer] for answer in made]
        return answers


def _plain(items: Items) -> Any:
    """Items as a user's function expects them: a table is an array, or dicts if it has a header."""
    if not isinstance(items, Rows):
        return items
    if items.columns is None or sparse.issparse(items.cells):
        return items.cells
    return [items[row] for row in range(len(items))]


class _VoteCoupling(Coupling):
    """The covariance of two units' logits for the same class, averaged over shared classes."""

    def __init__(self, model: VoteModel, candidates: IntArray, targets: IntArray) -> None:
        self._model, self._candidates, self._count = model, candidates, len(targets)
        self._covariance = model.covariance
        rows, offsets = model.outcomes.rows_of(targets)
        self._contrasts = model.outcomes.contrasts(rows, model.outcome_probabilities, offsets)
        self._classes, self._starts = model.outcomes.outcome[rows], offsets[:-1]

    def _of(self, candidate: int) -> tuple[IntArray, FloatArray]:
        outcomes = self._model.outcomes
        rows, offsets = outcomes.rows_of(self._candidates[[candidate]])
        return rows, outcomes.contrasts(rows, self._model.outcome_probabilities, offsets)

    def rows(self, candidates: IntArray) -> FloatArray:
        shifts = np.zeros((len(candidates), self._count))
        for place, candidate in enumerate(candidates):
            rows, contrasts = self._of(candidate)
            classes = self._model.outcomes.outcome[rows]
            moved = contrasts @ self._covariance
            leverage = self._model.outcome_probabilities[rows] @ np.einsum(
                "rp,rp->r", moved, contrasts
            )
            same = (self._classes[:, None] == classes) & (classes != UNVOTED)
            shared = np.add.reduceat((self._contrasts @ moved.T * same).sum(axis=1), self._starts)
            shifts[place] = shared / (len(rows) * (1 + leverage))
        return shifts

    def condition(self, candidates: IntArray) -> None:
        for candidate in candidates:
            rows, contrasts = self._of(candidate)
            lost = lost_covariance(
                self._covariance, contrasts, self._model.outcome_probabilities[rows]
            )
            self._covariance = self._covariance - lost.T @ lost


def lost_covariance(
    covariance: FloatArray, contrasts: FloatArray, probabilities: FloatArray
) -> FloatArray:
    """`lost`, where labelling a unit with these rows takes `lost.T @ lost` off the covariance."""
    scaled = contrasts * np.sqrt(probabilities)[:, None]
    moved = scaled @ covariance
    root = np.linalg.cholesky(np.eye(len(scaled)) + moved @ scaled.T)
    return np.asarray(np.linalg.inv(root) @ moved)
