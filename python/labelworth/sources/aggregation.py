"""Label aggregation: combining noisy votes, exact labels and the model into one posterior.

The weights of the votes come from `dawid_skene`. Numbers are combined in `numeric_aggregation`.
What the votes say stands, except where `overruling` finds that the model knows better.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.models.calibration import softmax
from labelworth.models.top_label import TopLabelCalibration, fit_aggregated
from labelworth.sources import overruling, reliability
from labelworth.sources.annotations import SourceAnswers
from labelworth.sources.dawid_skene import ConfusionModel, DawidSkeneFit, fit_dawid_skene, log_odds
from labelworth.sources.labelling_functions import LabellingFunctions
from labelworth.tasks.base import UNLABELLED, with_known_classes

TRIAL = (200, 800)
"""A stated accuracy is believed for the first number of items. From there the evidence in its
favour must be strong, and by the second number it must be conclusive."""
_STRONG = np.log(10)
"""A random source ever reaches this log Bayes factor in about a tenth of runs, or fewer."""
_USUAL_ODDS = np.log(9)
"""The prior log odds that a source is not random."""
_AGAINST_MAJORITY = np.log(3)
"""Where workers differ, the log odds by which their confusion matrices must favour an answer over
the majority's, for each class after the first. Larger matrices are fitted less well."""
_FEW_CHECKS = 100
_STATED_CHECKS = 30
"""In what the model is taught, the stated accuracies count as this many cross-checked units."""


class LabelAggregator:
    """The posterior over each unit's class, given all answers so far. It is fitted when made.

    Args:
        answers: each noisy source's answers.
        accuracies: each noisy source's stated accuracy, which is the prior.
        held_out: the model's cross-fitted probabilities, of shape (units, classes).
        labels: exact classes of shape (units,), with `UNLABELLED` where there is none.
        queried: whether a query or an audit chose each unit, of shape (units,).
        rules: the label model of those sources that abstain.
    """

    def __init__(
        self,
        answers: Mapping[str, SourceAnswers],
        accuracies: Mapping[str, float],
        held_out: FloatArray,
        labels: IntArray,
        queried: BoolArray,
        rules: LabellingFunctions,
    ) -> None:
        count, width = held_out.shape
        self._answers, self._stated, self._rules = answers, accuracies, rules
        self._held_out, self._labels = held_out, labels.copy()
        voters = {
            name: own.only(np.full(len(own.units), name not in rules.votes))
            for name, own in answers.items()
        }
        self._models = {n: ConfusionModel(own, accuracies[n], width) for n, own in voters.items()}
        corrected = _corrections(answers.values(), labels, queried, width)
        self._known = known = np.where(corrected, UNLABELLED, labels)
        alone, exact = with_known_classes(held_out.copy(), known), known != UNLABELLED
        self._unproven = [
            reliability.log_bayes_factor(
                own.labels, held_out[own.units], alone[own.units], exact[own.units]
            )
            < reliability.PROVEN
            for own in voters.values()
        ]
        self._fit = weights = self._fitted(known)
        self._trust = dict.fromkeys(answers, 1.0)
        everything = weights.prior + self._log_likelihoods(weights)

        self.random: set[str] = set()
        """The sources whose answers were found to ignore the class. They have no weight."""
        self.evidence: dict[str, float] = {}
        """For each noisy source, the log Bayes factor that its answers follow the class."""
        self._checks = {name: 1.0 * exact[answers[name].units] for name in rules.votes}
        self._votes = np.zeros((count, width), dtype=np.int32)
        for own, _ in rules.votes.values():
            np.add.at(self._votes, (own.units, own.labels), 1)
        for (name, own), rows in zip(voters.items(), weights.answers, strict=True):
            if name in rules.votes:
                continue
            units, given = own.units, own.labels
            cross_checked = weights.cross_checked[units]
            others = with_known_classes(softmax(everything[units] - rows), known[units])
            self._checks[name] = cross_checked * _certainty(others)
            factor = reliability.log_bayes_factor(given, held_out[units], others, cross_checked)
            self.evidence[name] = factor
            if factor < reliability.RANDOM:
                self.random.add(name)
            self._trust[name] = expit(factor + _USUAL_ODDS) * (name not in self.random)
            if name not in self.random or not self._is_refuted(name, others):
                np.add.at(self._votes, (units, given), 1)
        self._voted: BoolArray = self._votes.sum(axis=1) > 0
        self.answered: BoolArray = self._voted | rules.seen
        """Whether each unit has an answer that counts, or the silence of a source that abstains."""
        self._logs = self._log_likelihoods(weights)
        self._beliefs = with_known_classes(softmax(weights.prior + self._logs), labels)
        """Units by classes, given all that is known. It holds for those that were answered."""
        # The model overstates what it has from noisy answers, also on units that have none.
        noisy = (self.answered & ~exact).sum() / max((self.answered | exact).sum(), 1)
        self._power = 1 - noisy * (1 - np.clip(weights.power, 0.2, 1))

    def _is_refuted(self, name: str, others: FloatArray) -> bool:
        """Whether exact labels and other sources show that a source is random, without its repeats.

        Where one class is rare, fair workers agree hardly more often than by chance. That is reason
        to stop buying their answers, but none to prefer a model without labels to their majority.
        """
        own, outside = self._answers[name], self._known != UNLABELLED
        for other in self._answers.keys() - {name}:
            outside[self._answers[other].units] = True
        predicted, checked = self._held_out[own.units], outside[own.units]
        factor = reliability.log_bayes_factor(own.labels, predicted, others, checked)
        return bool(factor < reliability.RANDOM)

    @cached_property
    def likelihoods(self) -> FloatArray:
        """Units by classes: what the model is taught of each unit's answers, scaled to sum to 1.

        The first checks go where the model doubts a source, and so find it wrong. They are a fair
        test only given that model, so they must not make it unlearn what the source taught it.
        """
        stated = self._rules.log_likelihoods.copy()
        for name, model in self._models.items():
            rows = np.log(model.prior_confusion).T[model.answers.labels]
            np.add.at(stated, model.answers.units, rows * (name not in self.random))
        share = _STATED_CHECKS / (_STATED_CHECKS + self._fit.cross_checked.sum())
        return softmax(share * stated + (1 - share) * self._logs)

    @cached_property
    def likelihoods_of_votes(self) -> FloatArray:
        """`likelihoods`, in which no class is likelier than the likeliest that has a vote.

        A model that takes answers for exact labels is too sure of them. If it has also learned a
        source's errors, the fit makes up for that by counting each answer against its own class.
        """
        voted = np.where(self._votes > 0, self.likelihoods, 0)
        most = np.where(self._voted, 0.999 * voted.max(axis=1), 1)[:, None]
        rows = np.maximum(voted, np.minimum(self.likelihoods, most))
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))

    def _fitted(self, known: IntArray, start: FloatArray | None = None) -> DawidSkeneFit:
        models = list(self._models.values())
        return fit_dawid_skene(models, self._unproven, self._held_out, known, self._rules, start)

    def _log_likelihoods(self, fit: DawidSkeneFit) -> FloatArray:
        """Units by classes: what all of a unit's answers say."""
        logs = fit.rules.copy()
        for (name, model), rows in zip(self._models.items(), fit.answers, strict=True):
            np.add.at(logs, model.answers.units, rows * self._trust[name])
        return logs

    @cached_property
    def _cross_fitted(self) -> tuple[FloatArray, FloatArray]:
        """The log-odds from the model and from the answers, each without its unit's exact label.

        Unchecked units get the mean of the folds' fits, so that they compare with the checked ones.
        """
        checked = np.flatnonzero(self.answered & (self._known != UNLABELLED))
        if not (folds := overruling.folds_of(checked)):
            return self._fit.prior, self._logs
        found = np.zeros((2, *self._logs.shape))
        for fold in folds:
            known = self._known.copy()
            known[fold] = UNLABELLED
            # A fit that starts from the full one would keep some of it, if it stops early.
            fit = self._fitted(known, self._fit.point if len(checked) > _FEW_CHECKS else None)
            shares = np.full(len(known), 1 / len(folds))
            shares[checked], shares[fold] = 0, 1
            found += shares[:, None] * np.array([fit.prior, self._log_likelihoods(fit)])
        return found[0], found[1]

    @cached_property
    def voted(self) -> IntArray:
        """The class that each unit's answers give it, or `UNLABELLED` if they leave that open.

        The model only breaks ties, and chooses among the majority, the weighted vote, and an answer
        that the workers' confusion matrices make clearly likelier than the majority's.
        """
        (prior, logs), votes, rules = self._cross_fitted, self._votes, self._rules
        allowed = votes == votes.max(axis=1, keepdims=True)
        likely = np.where(votes > 0, logs + log_odds(self._beliefs.mean(axis=0)), -np.inf)
        usual = np.where(allowed, likely, -np.inf).max(axis=1, keepdims=True)
        totals, differ = self._weighted_votes(prior)
        least = (votes.shape[1] - 1) * _AGAINST_MAJORITY if differ else np.inf
        allowed |= likely > usual + min(least, reliability.PROVEN)
        weighted = np.where(votes > 0, totals, -np.inf)
        best = np.where(allowed, weighted, -np.inf).max(axis=1)
        allowed[np.arange(len(votes)), weighted.argmax(axis=1)] |= weighted.max(axis=1) > best
        allowed[~self._voted] = rules.otherwise
        settled = self._voted | (rules.seen & ~rules.otherwise.all())
        chosen = np.where(allowed, prior + logs, -np.inf).argmax(axis=1)
        return np.where(settled, chosen, UNLABELLED)

    def _weighted_votes(self, prior: FloatArray) -> tuple[FloatArray, bool]:
        """Units by classes, with one weight for each worker; and whether any workers differ.

        Agreement shows well who is careful, but less well which classes they confuse. Where a
        source's workers are alike, their fitted weights are noise, so they all get the mean.
        """
        totals, fitted = self._rules.log_likelihoods.copy(), []
        for (name, model), rows in zip(self._models.items(), self._fit.answers, strict=True):
            if len((own := model.answers).units):
                given, rest = (np.arange(len(rows)), own.labels), np.exp(rows)
                rest[given] = 0
                odds = rows[given] - np.log(rest.sum(axis=1) / (rows.shape[1] - 1))
                odds *= self._trust[name]
                fitted.append((own, odds))
                np.add.at(totals, (own.units, own.labels), odds.mean())
        alike, differ = prior + totals, False
        for own, odds in fitted:
            others = alike[own.units]
            others[np.arange(len(odds)), own.labels] -= odds.mean()
            others = with_known_classes(softmax(others), self._known[own.units])
            if reliability.workers_differ(own, others):
                sums, counts = np.bincount(own.workers, odds), np.bincount(own.workers)
                weights = sums[own.workers] / counts[own.workers]
                np.add.at(totals, (own.units, own.labels), weights - odds.mean())
                differ = True
        return totals, differ

    @cached_property
    def believed(self) -> FloatArray:
        """Units by classes: the model's own view of each unit, without that unit's exact label."""
        beliefs = softmax(self._power * log_odds(self._held_out))
        beliefs[self.answered] = softmax(np.add(*self._cross_fitted)[self.answered])
        return beliefs

    @cached_property
    def held_out(self) -> FloatArray:
        """`believed`, where the model overrules votes only as far as that is shown to help."""
        beliefs, own = self.believed.copy(), self.voted != UNLABELLED
        beliefs[own] = overruling.overrule_classes(
            np.add(*self._cross_fitted)[own],
            self.voted[own],
            self._known[own],
            self._labels[own] == UNLABELLED,
        )
        return beliefs

    def posterior(self, probabilities: FloatArray, span: slice) -> FloatArray:
        """The posterior for a range of units, given the model's probabilities for them."""
        beliefs = softmax(self._power * log_odds(probabilities))
        answered = np.flatnonzero(self.answered[span])
        beliefs[answered] = self.held_out[span][answered]
        return beliefs

    def calibrate(self, posterior: FloatArray, units: IntArray) -> None:
        """In place, give these units' `posterior` a heavier tail where it rests on answers."""
        # The pool may have grown since the answers were aggregated.
        own = np.flatnonzero(units < len(self._labels))
        own = own[self.answered[units[own]] & (self._labels[units[own]] == UNLABELLED)]
        if len(own):
            posterior[own] = self._top_label.apply(posterior[own])

    @cached_property
    def _top_label(self) -> TopLabelCalibration:
        unchecked = self.held_out[self.answered & (self._labels == UNLABELLED)]
        checked = self.answered & (self._known != UNLABELLED)
        return fit_aggregated(unchecked, self.held_out[checked], self._known[checked])

    def is_credible(self, name: str, items: int) -> bool:
        """Whether a source that has answered so many items has shown enough to be bought on."""
        needed = float(np.interp(items, TRIAL, (_STRONG, reliability.PROVEN)))
        return name not in self.evidence or items < TRIAL[0] or self.evidence[name] > needed

    def confusion(self, name: str) -> FloatArray:
        """True class by answer, for the next answer of a noisy source."""
        own, usual = self._answers[name], self._models[name].prior_confusion
        return reliability.counted_confusion(own.labels, self._beliefs[own.units], usual)

    def reliabilities(self, targeted: BoolArray) -> dict[str, reliability.Reliability]:
        """Each noisy source's reliability. The labels of `targeted` units are no random sample."""
        found = {}
        for name, model in self._models.items():
            own = self._answers[name]
            record = reliability.assess(
                own,
                self._beliefs,
                self._checks[name],
                exact=self._labels[own.units] != UNLABELLED,
                sampled=(self._known[own.units] != UNLABELLED) & ~targeted[own.units],
                stated=self._stated[name],
                usual=model.prior_confusion,
            )
            found[name] = replace(record, random=name in self.random)
        return found


def _corrections(
    answers: Collection[SourceAnswers], labels: IntArray, queried: BoolArray, width: int
) -> BoolArray:
    """The units that someone seems to have labelled because their answers were wrong.

    Those are no sample of a source's work. They are the labels that nobody asked for, if these
    confirm the answers less often than chance would.
    """
    volunteered: BoolArray = (labels != UNLABELLED) & ~queried
    units = np.concatenate([own.units for own in answers])
    right = np.concatenate([own.labels for own in answers]) == labels[units]
    checked = right[volunteered[units]]
    return volunteered if checked.sum() * width < len(checked) else np.zeros_like(volunteered)


def _certainty(beliefs: FloatArray) -> FloatArray:
    """How much of an exact label each belief is worth: none if it is as unsure as their mean.

    The share is squared, since the answers behind a belief are judged by these answers in turn.
    """
    mean = beliefs.sum(axis=0) / max(len(beliefs), 1)
    impurity = (1 - np.square(beliefs).sum(axis=1)) / max(1 - mean @ mean, 1e-9)
    return np.asarray(np.maximum(1 - impurity, 0) ** 2)
