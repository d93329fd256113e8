"""A project's tuned encoder: where it is kept, when a new one is due, and starting that work."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import weakref
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from labelworth.errors import ModelFileError
from labelworth.features.encoders.pytorch import runtime
from labelworth.project.settings.model import Settings
from labelworth.project.store import CACHE_FOLDER

if TYPE_CHECKING:
    from labelworth.features.encoders.pretrained import PretrainedEncoder
    from labelworth.learner import Learner
    from labelworth.models.tuned.encoder import EncoderWeights
    from labelworth.tasks.base import Task

FIRST_MILESTONE = 200


class LabelCounts(NamedTuple):
    """How much a learner has been taught."""

    labels: int = 0
    answers: int = 0

    @classmethod
    def of(cls, learner: Learner) -> LabelCounts:
        """Its exact labels, and its sources' answers."""
        return cls(len(learner.training_labels), learner.answer_count)

    def is_milestone_after(self, last: LabelCounts) -> bool:
        """Whether either count has doubled, and is at least `FIRST_MILESTONE`."""
        return any(x >= max(2 * y, FIRST_MILESTONE) for x, y in zip(self, last, strict=True))


class TuningFolder:
    """Holds the latest tuning, its vectors, and the checkpoints of the next. It is only a cache."""

    def __init__(self, project: Path, settings: Settings) -> None:
        self.path, self._wanted = project / CACHE_FOLDER / "tuned", settings.tune_encoder
        encoder = hashlib.sha256(repr((settings.embeddings, settings.encoder)).encode())
        self.file = self.path / f"encoder-{encoder.hexdigest()[:16]}.npz"
        self.work, self.log = self.file.with_suffix(".work"), self.path / "tuning.log"

    def version(self) -> int | None:
        """Changes with each tuning. It is `None` while there is none to use."""
        with suppress(OSError):
            if self._wanted and runtime.is_installed():
                return self.file.stat().st_mtime_ns
        return None

    def latest(self) -> tuple[EncoderWeights | None, LabelCounts]:
        """The tuning to use, and what had been taught when it began."""
        version = self.version()
        return (None, LabelCounts()) if version is None else _read(self.file, version)

    def apply(self, encoder: PretrainedEncoder, task: Task) -> PretrainedEncoder:
        """That encoder, with the latest tuning if there is one."""
        tuning, _ = self.latest()
        return encoder if tuning is None else tuning.applied_to(encoder, task, self.path)

    def is_due(self, counts: LabelCounts) -> bool:
        """Whether the encoder is to be tuned now."""
        return self._wanted and counts.is_milestone_after(self.latest()[1])


@lru_cache(maxsize=1)
def _read(file: Path, version: int) -> tuple[EncoderWeights | None, LabelCounts]:
    from labelworth.models.tuned.encoder import EncoderWeights
    from labelworth.saved.archive import read_archive, reading, unpack

    with suppress(ModelFileError), reading(file):
        stored, arrays = read_archive(file)
        tuning = unpack(stored["tuning"], arrays, {}, {EncoderWeights.kind: EncoderWeights})
        return tuning, LabelCounts(*stored["counts"])
    return None, LabelCounts()


class BackgroundTuning:
    """Tunes in a child process, which ends with this one and resumes in the next."""

    def __init__(self, project: Path) -> None:
        self._project, self._started_at = project, LabelCounts()
        self._child: subprocess.Popen[bytes] | None = None
        self.failure = ""
        """For the user: why the last tuning failed. It is not tried again before a milestone."""

    @property
    def activity(self) -> str:
        """For the user: whether it is at work."""
        return "" if self._child is None else "tuning the encoder…"

    def follow(self, learner: Learner, settings: Settings) -> None:
        """Start tuning if that is due, and stop if it is no longer wanted. It never waits."""
        folder = TuningFolder(self._project, settings)
        if not settings.tune_encoder:
            self.stop()
            self._started_at, self.failure = LabelCounts(), ""
            return
        if self._child is not None:
            if (status := self._child.poll()) is None:
                return
            self.stop()
            self.failure = _failure(folder.log, status) if status else ""
        counts = LabelCounts.of(learner)
        if not runtime.is_installed():
            self.failure = f"The encoder is not tuned, since that needs: {runtime.INSTALL}"
        elif folder.is_due(counts) and counts.is_milestone_after(self._started_at):
            self._started_at = counts
            try:
                self._start(folder)
            except OSError as error:
                self.failure = f"The encoder is not tuned: {error}."

    def _start(self, folder: TuningFolder) -> None:
        folder.path.mkdir(parents=True, exist_ok=True)
        if folder.log.is_symlink():
            folder.log.unlink()
        with folder.log.open("ab") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "labelworth.project.tuning_job", self._project],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl+C must not reach it.
            )
        self._end = weakref.finalize(self, _end, self._child)

    def stop(self) -> None:
        """End the child. Its checkpoints stay."""
        if self._child is not None:
            self._end()
            self._child = None


def _end(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.kill()


def _failure(log: Path, status: int) -> str:
    said: list[str] = []
    with suppress(OSError):
        said = log.read_text("utf-8", "replace").splitlines() if status == 2 else []
    reason = said[-1] if said else f"its process ended with status {status}; see {log}"
    return f"Tuning the encoder failed: {reason}."
