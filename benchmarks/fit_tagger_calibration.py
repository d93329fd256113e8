"""Compares values of the tagger's `temperature_decay` and `span_knee` on test words.

    python -m benchmarks.fit_tagger_calibration [--seeds 2] [--tasks wnut ncbi+encoder]

The decay is chosen by the log loss. The knee hardly moves that, and is the highest at which well
under 5% of the confident words in spans are wrong.
"""

from __future__ import annotations

from collections import defaultdict
from unittest import mock

import numpy as np

from benchmarks.default_runs import options
from benchmarks.right_by_default.tagging import CASES, taggers, word_counts
from labelworth.models.tagger.training import TAGGER

TRIED = [
    *(("temperature_decay", value) for value in (0, 0.1, 0.2, 0.3, 0.4, 0.5)),
    *(("span_knee", value) for value in (1, 1.5, 2, 2.5, 3)),
]


def main() -> None:
    parser = options(__doc__, CASES)
    parser.set_defaults(first_seed=100)
    given, found = parser.parse_args(), defaultdict(list)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for look in (x for case in given.tasks for seed in seeds for x in taggers(case, seed)):
        for name, value in TRIED:
            with mock.patch.dict(vars(TAGGER), {name: value}):
                tried = look.calibration._replace(
                    temperature=look.model._temperature(), knee=TAGGER.span_knee
                )
                ours, in_spans, plain = word_counts(look._replace(calibration=tried))
            found[name, value].append([ours[2] / plain[2], *in_spans[:2]])
    for (name, value), rows in found.items():
        ratio, confident, wrong = np.mean(rows, axis=0)
        print(f"{name} {value}: {ratio:.3f} of the CRF's log loss, {wrong / confident:.1%} wrong")


if __name__ == "__main__":
    main()
