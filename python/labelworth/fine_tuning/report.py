"""What a run of fine-tuning found, for people and as a model card."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from labelworth.evaluation.intervals import Interval
from labelworth.models.tuned.inputs import Inputs
from labelworth.text.display import printable

_METRICS = {"accuracy": "Accuracy", "f1": "F1", "r2": "R²", "utility": "Utility per decision"}
_JUDGES = {
    "test": "test items",
    "exact": "held-out labelled items",
    "noisy": "held-out items with noisy answers",
}
_CAVEATS = {
    "exact": "Labels that a strategy chose are the hard ones, above all for the built-in model. "
    "A test file or a larger audit gives a fairer comparison.",
    "noisy": "With so few exact labels, the scores measure agreement with the noisy answers, and "
    "not with the truth.",
}


@dataclass(frozen=True)
class FineTuningReport:
    """The tuned and the built-in model, scored on the same items, which neither has learned.

    Attributes:
        folder: Where the tuned model is.
        base_model: The name of the pretrained model.
        trained_on: How many items it learned from.
        tested_on: How many items both were scored on.
        tested_by: Whether those were the `"test"` items, or held out with `"exact"` labels or
            with `"noisy"` answers.
        metric: `"utility"` if one was stated, or else `"accuracy"`, `"f1"` or `"r2"`.
        tuned: The tuned model's score.
        built_in: The built-in model's score.
        difference: The first minus the second: its `estimate`, and a paired 95% interval from
            `low` to `high`.
        deploy: `"tuned"` if that is ahead by more than one standard error, and not only
            because the held-out items are hard for the other. Or else `"built-in"`, which is
            cheaper to run.
    """

    folder: Path
    base_model: str
    trained_on: int
    tested_on: int
    tested_by: Literal["test", "exact", "noisy"]
    metric: str
    tuned: float
    built_in: float
    difference: Interval
    deploy: Literal["tuned", "built-in"]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The report in sentences."""
        spec = ".1%" if self.metric in ("accuracy", "f1") else ".3g"
        if self.deploy == "built-in" and self.difference.low > 0:
            reason = "the difference is explained by these items being harder for it than the pool"
        elif self.deploy == "built-in":
            reason = "it is cheaper to run, and the tuned one is not clearly ahead"
        elif self.difference.contains_zero:
            reason = "it is probably better, though the difference is not significant"
        else:
            reason = "it is significantly better"
        return [
            f"Tuned {self.base_model} on {self.trained_on:,} items.",
            f"{_METRICS[self.metric]} on {self.tested_on:,} {_JUDGES[self.tested_by]}: "
            f"tuned {self.tuned:{spec}}, built-in {self.built_in:{spec}}.",
            f"Tuned minus built-in, with a 95% interval: {self.difference:+{spec}}.",
            *([_CAVEATS[self.tested_by]] if self.tested_by in _CAVEATS else []),
            f"Deploy the {self.deploy} model: {reason}.",
        ]


def model_card(report: FineTuningReport, inputs: Inputs, names: list[str], on_hub: bool) -> str:
    """The folder's README.md. It holds no item."""
    facts = {"library_name": "transformers", "pipeline_tag": inputs.pipeline}
    facts |= {"base_model": report.base_model} if on_hub else {}
    arguments = ", ".join(filter(None, [f'"{inputs.pipeline}"', "FOLDER", inputs.pipeline_options]))
    return "\n".join(
        [
            "---",
            *(f"{key}: {json.dumps(value)}" for key, value in facts.items()),
            "---\n",
            "# A model fine-tuned with labelworth\n",
            f"Its outputs are: {', '.join(map(_plain, names))}.\n",
            f"```python\nfrom transformers import pipeline\n\nmodel = pipeline({arguments})\n```\n",
            "The calibration is part of the weights. `labelworth.load_model(FOLDER)` also applies "
            "the utility, and gives intervals for numbers.\n",
            "## Evaluation\n",
            *(f"{_plain(line)}\n" for line in report.lines()),
            "## Limits\n",
            "The base model's licence applies. The folder holds none of the items, but a network "
            "can memorise parts of what it was trained on.\n",
        ]
    )


def _plain(text: str) -> str:
    """The text, with nothing in it that Markdown would take for markup."""
    return re.sub(r"[\\`*_\[\]<>&!|~$]", r"\\\g<0>", printable(text))
