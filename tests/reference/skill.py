"""The belief in skill and ease, one interaction at a time and with no running sums.

A history is `{(solution, test): value}`. Each fit returns a `Fit`, in the metric's own units.
"""

import math
from dataclasses import dataclass

import numpy as np

GRID = 1.5 * (np.arange(12) - 5.5)


@dataclass
class Fit:
    """Arrays over solutions, about each one's sum over all tests."""

    means: list
    noises: list
    skill_variances: list
    shared_variances: list
    information: list
    """For each solution, a figure for each used test and then for an unused one."""


def sigmoid(logits):
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


def population(posteriors, start_variance, weight):
    mean = sum(centre for centre, _ in posteriors) / len(posteriors)
    squares = sum((centre - mean) ** 2 + variance for centre, variance in posteriors)
    return mean, (squares + weight * start_variance) / (len(posteriors) + weight)


def rows_of(history, solutions):
    return [{t: v for (s, t), v in history.items() if s == row} for row in range(solutions)]


def pass_fail(history, solutions, tests, sweeps):
    """For values of 0 and 1."""
    rows, used = rows_of(history, solutions), 1 + max(test for _, test in history)
    design = np.stack([np.ones(12), GRID])
    lines = [np.array([0.0, 1.0]) for _ in rows]
    covariances = [None] * solutions
    shares, skills = np.full(12, 1 / 12), (0.0, 1.0)

    def posterior(test):
        weights = shares.copy()
        for line, row in zip(lines, rows, strict=True):
            if test in row:
                probabilities = sigmoid(line @ design)
                weights *= probabilities if row[test] else 1 - probabilities
        return weights / weights.sum()

    for _ in range(sweeps):
        eases = [posterior(test) for test in range(used)]
        prior = np.diag([1 / skills[1], 1 / 0.15**2])
        for solution, row in enumerate(rows):
            probabilities = sigmoid(lines[solution] @ design)
            gradient = prior @ (np.array([skills[0], 1.0]) - lines[solution])
            complete, hidden = np.zeros((2, 2)), np.zeros((2, 2))
            for test, value in row.items():
                scores = (value - probabilities) * design
                gradient += scores @ eases[test]
                complete += (design * eases[test] * probabilities * (1 - probabilities)) @ design.T
                hidden += np.cov(scores, aweights=eases[test], ddof=0)
            observed = complete - hidden
            observed[0, 0], observed[1, 1] = max(observed[0, 0], 0), max(observed[1, 1], 0)
            most = math.sqrt(observed[0, 0] * observed[1, 1])
            observed[0, 1] = observed[1, 0] = np.clip(observed[0, 1], -most, most)
            step = np.linalg.solve(prior + complete, gradient)
            lines[solution] = lines[solution] + step / max(abs(step[0]) + 3 * abs(step[1]), 1)
            covariances[solution] = np.linalg.inv(prior + observed)
        evaluated = [(lines[s][0], covariances[s][0, 0]) for s in range(solutions) if rows[s]]
        skills = population(evaluated, 1.0, 5)
        shares = (sum(eases) + 0.5) / (used + 6)

    eases = [posterior(test) for test in range(used)]
    fit, unused = Fit([], [], [], [], []), tests - used
    for line, covariance, row in zip(lines, covariances, rows, strict=True):
        uncertainty = np.diag(design.T @ covariance @ design)
        probabilities = sigmoid(line @ design / np.sqrt(1 + math.pi / 8 * uncertainty))
        spreads = probabilities * (1 - probabilities)
        mean, noise, gradient = sum(row.values()), 0.0, np.zeros(2)
        for test in set(range(tests)) - set(row):
            ease = eases[test] if test < used else shares
            mean += ease @ probabilities
            noise += (
                ease @ probabilities * (1 - ease @ probabilities) if test < used else ease @ spreads
            )
            gradient += design @ (ease * spreads)
        between = shares @ probabilities**2 - (shares @ probabilities) ** 2
        fit.means.append(mean)
        fit.noises.append(noise)
        fit.skill_variances.append(gradient @ covariance @ gradient)
        fit.shared_variances.append(unused * between * (1 + unused / used))
        fit.information.append(
            [q @ probabilities * (1 - q @ probabilities) for q in [*eases, shares]]
        )
    return fit


def graded(history, solutions, tests, sweeps):
    """For three values or more, where every solution has seen a test."""
    values = sorted(history.values())
    origin = values[len(values) // 2]
    deviations = sorted(abs(value - origin) for value in values if value != origin)
    unit = deviations[len(deviations) // 2]
    rows = rows_of({pair: (v - origin) / unit for pair, v in history.items()}, solutions)
    used = 1 + max(test for _, test in history)
    noises = [(len(row) * np.var(list(row.values())) + 1) / (2 * len(row)) for row in rows]
    lines = [np.array([np.mean([*r.values()]), n**0.5]) for r, n in zip(rows, noises, strict=True)]
    covariances = [np.diag([1.0, 0.1]) for _ in rows]
    usual = 1.0

    def ease(test, without=None):
        precision, shift = 1.0, 0.0
        for solution, row in enumerate(rows):
            if test in row and solution != without:
                skill, slope = lines[solution]
                precision += slope**2 / noises[solution]
                shift += slope * (row[test] - skill) / noises[solution]
        return shift / precision, 1 / precision

    for _ in range(sweeps):
        centre, variance = population([ease(test) for test in range(used)], 1.0, 1)
        lines = [np.array([a + b * centre, b * math.sqrt(variance)]) for a, b in lines]
        posteriors = list(zip(lines, covariances, strict=True))
        skills = population(
            [(line[0], uncertainty[0, 0]) for line, uncertainty in posteriors], 1.0, 1
        )
        slopes = population(
            [(line[1], uncertainty[1, 1]) for line, uncertainty in posteriors], 0.1, 1
        )
        prior, residuals = np.diag([1 / skills[1], 1 / slopes[1]]), []
        for solution, row in enumerate(rows):
            others = np.array([ease(test, without=solution) for test in row])
            design = np.column_stack([np.ones(len(row)), others[:, 0]])
            seen, noise = np.array(list(row.values())), noises[solution]
            spreads = noise + lines[solution][1] ** 2 * others[:, 1]
            covariance = np.linalg.inv(prior + design.T / spreads @ design)
            line = covariance @ (prior @ [skills[0], slopes[0]] + design.T / spreads @ seen)
            misses = (seen - design @ line) ** 2 + np.diag(design @ covariance @ design.T)
            squares = np.sum((noise / spreads) ** 2 * misses + noise * (1 - noise / spreads))
            lines[solution], covariances[solution] = line, covariance
            noises[solution] = (squares + 4 * usual) / (len(row) + 4)
            residuals.append(squares / len(row))
        usual = sorted(residuals)[int(0.75 * solutions)]

    eases = [ease(test) for test in range(used)]
    fit, unused = Fit([], [], [], [], []), tests - used
    for line, covariance, noise, row in zip(lines, covariances, noises, rows, strict=True):
        unseen = [eases[t] if t < used else (0.0, 0.0) for t in range(tests) if t not in row]
        gradient = np.array([len(unseen), sum(centre for centre, _ in unseen)])
        fit.means.append(tests * origin + unit * (sum(row.values()) + gradient @ line))
        fit.noises.append(
            unit**2 * sum(noise + line[1] ** 2 * uncertainty for _, uncertainty in unseen)
        )
        fit.skill_variances.append(unit**2 * gradient @ covariance @ gradient)
        fit.shared_variances.append(unit**2 * unused * line[1] ** 2 * (1 + unused / used))
        spreads = [noise + line[1] ** 2 * uncertainty for _, uncertainty in [*eases, (0.0, 1.0)]]
        fit.information.append([unit**2 * noise**2 / spread for spread in spreads])
    return fit


def next_tests(fit, history, solution, count, fresh_price):
    """The unseen tests whose information is highest for their place in the order."""
    *known, fresh = fit.information[solution]
    information = [*known, *[fresh / fresh_price] * count]
    unseen = [test for test in range(len(information)) if (solution, test) not in history]
    return sorted(unseen, key=lambda test: -information[test] / (test + 1))[:count]
