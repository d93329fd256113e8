"""Whether a fine-tuned model's confident predictions are right. It needs the `torch` extra.

    python -m benchmarks.fine_tuning_calibration [--seeds 2] [--tasks A B] [--sds 0.2 0.3]
        [--sources A B]

Each cell gives the figure at 50, 100 and 300 labels. The networks' outputs are kept, so other
priors can be compared without training again. The default was chosen with `--first-seed 100`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np
from scipy.special import softmax

import labelworth as lw
from benchmarks.default_runs import SIZES, case_data, options
from benchmarks.fine_tuning import Results, kept
from benchmarks.right_by_default.cases import CASES
from benchmarks.right_by_default.noisy_probabilities import answered
from benchmarks.right_by_default.probabilities import counts, log_loss_ratios, wrong_shares
from benchmarks.savings_classification import table
from benchmarks.savings_records import label_up_to
from labelworth.arrays import FloatArray
from labelworth.fine_tuning.base_model import BaseModel
from labelworth.fine_tuning.examples import split_labels
from labelworth.fine_tuning.run import calibration_data
from labelworth.fine_tuning.training import train_network
from labelworth.models.calibration import fit_temperature
from labelworth.models.tuned import heads
from labelworth.simulation.dataset import GoldSet

TASKS = ("mood", "screening", "topics", "politeness", "reviews", "stance", "sms", "banking")
SOURCES = ("stance GPT-4o", "politeness GPT-4o", "banking 90%", "one word list", "seven lists")
TEST_ITEMS = 500


def _outputs(learner: lw.Learner, data: GoldSet) -> Results:
    task, split = learner.task, split_labels(learner)
    base = BaseModel.choose(task, learner.pool_items, None)
    network = train_network(base, task, split.training, learner.seed, None, None, lambda _: None)
    held_out, labels, pool = calibration_data(network, split)
    test = network.outputs(task.check(data.test_items[:TEST_ITEMS]), mixed_precision=True)
    truth = [data.labels.index(label) for label in data.test_gold[:TEST_ITEMS]]
    return {"held_out": held_out, "labels": labels, "pool": pool, "test": test, "truth": truth}


def _counts(case: str, seed: int, sds: list[float]) -> Iterator[list[FloatArray]]:
    """For each size, the `counts` of temperature scaling alone, and then with each prior."""
    data = case_data(case, seed)
    learner = lw.Learner(data.items, data.task, data.labels, seed=seed)
    for size in SIZES:
        label_up_to(size, learner, data)
        run = kept(f"{case}-{seed}-{size}-outputs", partial(_outputs, learner, data))
        head, held_out, labels = heads.ClassHead(learner.task), run["held_out"], run["labels"]
        temperatures = [fit_temperature(held_out, labels.ravel())]
        for sd in sds:
            with mock.patch.object(heads, "TEMPERATURE_SD", sd):
                temperatures.append(head.calibrate(held_out, labels, run["pool"]).temperature)
        yield [counts(softmax(run["test"] / each, axis=1), run["truth"]) for each in temperatures]


def _from_answers(source: str, seed: int) -> list[FloatArray]:
    """With noisy answers alone: the `counts` with the allowance for their errors, and without."""
    learner, data = answered(CASES[source](1000, seed), seed)
    run = kept(f"{source}-{seed}-outputs", partial(_outputs, learner, data))
    head, fitted_to = heads.ClassHead(learner.task), (run["held_out"], run["labels"], run["pool"])
    fits = (head.calibrate(*fitted_to, x) for x in (split_labels(learner).answer_errors, 0.0))
    return [counts(head.predictive(run["test"], fit), run["truth"]) for fit in fits]


def main() -> None:
    parser = options(__doc__, TASKS)
    parser.add_argument("--sds", nargs="+", type=float, default=[heads.TEMPERATURE_SD])
    parser.add_argument("--sources", nargs="*", default=SOURCES)
    arguments, rows = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.tasks:
        totals = np.sum([list(_counts(case, seed, arguments.sds)) for seed in seeds], axis=0)
        plain, *with_priors = totals.swapaxes(0, 1)
        for sd, found in zip(arguments.sds, with_priors, strict=True):
            ratios = log_loss_ratios(found, plain)
            rows.append([case, f"{sd:g}", wrong_shares(found), wrong_shares(plain), ratios])
    header = ["Task", "Prior", "Wrong above 0.95", "With a weak prior", "Log loss over that"]
    table("Calibration", header, rows)
    rows = []
    for source in arguments.sources:
        allowed, plain = np.sum([_from_answers(source, seed) for seed in seeds], axis=0)[:, None]
        ratio = log_loss_ratios(allowed, plain)
        rows.append([source, wrong_shares(allowed), wrong_shares(plain), ratio])
    header = ["Source", "Wrong above 0.95", "Without the allowance", "Log loss over that"]
    table("From noisy answers alone", header, rows)


if __name__ == "__main__":
    main()
