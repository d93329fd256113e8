"""Which pretrained model is tuned, and what can be tuned at all."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from labelworth.errors import InputError
from labelworth.features.encoders import EncoderSpec, files
from labelworth.features.encoders.defaults import DEFAULT_MODELS, default_model, split_pin
from labelworth.learner import Learner
from labelworth.models.tuned.inputs import INPUTS
from labelworth.tasks.base import Items, Task
from labelworth.text.display import printable

_INSTEAD = dict(zip(DEFAULT_MODELS["text"], DEFAULT_MODELS["words"], strict=True))
"""A sentence encoder knows topics, so a masked language model is tuned in its place."""
_DEPLOYED = _INSTEAD | {DEFAULT_MODELS["text"][0]: "FacebookAI/roberta-base"}
"""A model that need not encode the whole pool can be larger. For words that gains nothing."""


@dataclass(frozen=True)
class BaseModel:
    """A pretrained model whose safetensors are on this machine."""

    name: str
    """On the hub, or a folder's absolute path."""
    revision: str
    folder: Path

    @classmethod
    def choose(cls, task: Task, items: Items, given: str | os.PathLike[str] | None) -> BaseModel:
        """The given `NAME`, `NAME@REVISION` or folder, or else the default for these items."""
        if given is not None:
            return cls._fetch(task, *split_pin(os.fspath(given)))
        if (pin := default_model(task, items)) is None:
            raise InputError("no default model knows the script of these texts; name a model")
        return cls._fetch(task, *split_pin(_DEPLOYED.get(pin, pin)))

    @classmethod
    def for_encoder(cls, task: Task, spec: EncoderSpec) -> BaseModel:
        """The model to tune for a learner that has this encoder."""
        if spec.name in _INSTEAD and task.item_type.takes_strings:
            return cls._fetch(task, _INSTEAD[spec.name], None)
        return cls._fetch(task, spec.name, spec.revision)

    @classmethod
    def _fetch(cls, task: Task, name: str, revision: str | None) -> BaseModel:
        folder = files.locate_safetensors(name, revision, INPUTS[task.item_type.holds].file)
        return cls(
            str(folder) if files.is_folder(name) else name, files.revision_of(name, folder), folder
        )

    @property
    def on_hub(self) -> bool:
        """Whether it is not a folder of the user's."""
        return not files.is_folder(self.name)

    @property
    def title(self) -> str:
        """Its name, without the path of a folder."""
        return self.name if self.on_hub else self.folder.name


def check_task(task: Task) -> None:
    """Refuse a task whose items no transformer reads."""
    if task.item_type.holds not in INPUTS:
        raise InputError(
            "fine-tuning is for texts, images, tagging and spans; for a table, save the built-in "
            "model with `labelworth save-model` or `learner.save_model`"
        )


def check_learner(learner: object) -> None:
    """Refuse what is not a learner with labels to train on."""
    if not isinstance(learner, Learner):
        raise InputError(f"give a Learner, such as `project.learner`, not {learner!r:.60}")
    check_task(learner.task)
    if learner.model.compares:
        raise InputError("this learner compares candidate models, and has none to fine-tune")


def to_stderr(line: str) -> None:
    """Print a line of progress."""
    print(printable(line), file=sys.stderr, flush=True)
