"""Tuning a project's encoder, for `labelworth encode` or as a background process."""

from __future__ import annotations

import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from labelworth.errors import InputError, LabelworthError, ModelFileError, StorageError
from labelworth.features.encoders import NONE
from labelworth.features.encoders.cache import caches_in
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning.base_model import check_learner, to_stderr
from labelworth.fine_tuning.encoder import TuningPlan
from labelworth.learner import Learner
from labelworth.models.tuned.encoder import TunedEncoder
from labelworth.project.config import ProjectConfig, open_store
from labelworth.project.embeddings import EmbeddingProvider
from labelworth.project.encoder import open_encoder
from labelworth.project.learners import build_learner
from labelworth.project.tuned_encoder import LabelCounts, TuningFolder
from labelworth.saved.archive import Arrays, pack, read_archive, reading, unpack, write_archive


class _NoEmbeddings(EmbeddingProvider):
    """The labels can be read without waiting for any vectors."""

    def arguments(self, items: Sequence[Any], targets: Sequence[Any] | None) -> dict[str, Any]:
        return {"embeddings": NONE}


def tune_if_due(config: ProjectConfig, progress: Callable[[str], object]) -> bool:
    """Tune the encoder and encode the pool again, if a milestone is reached. Returns whether so.

    Learners take the new encoder only once every vector is ready. Processes take turns.
    """
    runtime.require("the setting tune_encoder")
    from filelock import FileLock

    folder = TuningFolder(config.path, config.settings)
    folder.path.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.path / "lock"):
        learner = build_learner(config, embeddings=_NoEmbeddings(config))
        if not folder.is_due(LabelCounts.of(learner)):
            return False
        check_learner(learner)
        task, pool = learner.task, learner.pool_items
        encoder = open_encoder(config.path, config.settings, task, pool, tuned=False)
        if encoder is None:
            raise InputError("no default encoder supports this script; name one as `embeddings`")
        plan, counts = _plan(folder.work / "plan.npz", learner)
        tuning = plan.run(learner, encoder, None, folder.work, progress)
        progress(f"Encoding {len(pool):,} items with the tuned encoder.")
        tuned = TunedEncoder(tuning, task, folder.path)
        if not tuned.fill(task.to_encode(pool)):
            raise StorageError(f"the vectors cannot be written to {folder.path}")
        _write(folder.file, "tuning", tuning, counts)
        assert tuned.cache is not None
        earlier = {*folder.path.glob("encoder-*"), *(x.path for x in caches_in(folder.path))}
        for path in earlier - {folder.file, tuned.cache.path}:
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return True


def _plan(file: Path, learner: Learner) -> tuple[TuningPlan, LabelCounts]:
    """The plan of an interrupted tuning, or else a new one."""
    counts = LabelCounts.of(learner)
    with suppress(ModelFileError), reading(file):
        stored, arrays = read_archive(file)
        plan = unpack(stored["plan"], arrays, {}, {TuningPlan.kind: TuningPlan})
        then = LabelCounts(*stored["counts"])
        if plan.fits(learner.task, learner.pool_items) and not counts.is_milestone_after(then):
            return plan, then
    file.parent.mkdir(exist_ok=True)
    _write(file, "plan", plan := TuningPlan.of(learner), counts)
    return plan, counts


def _write(file: Path, name: str, component: object, counts: LabelCounts) -> None:
    arrays: Arrays = {}
    write_archive(file, {name: pack(component, arrays, {}), "counts": counts}, arrays, ())


def _exit_with_parent() -> None:
    os.read(0, 1)  # The parent writes nothing, so this returns when its pipe closes.
    os._exit(1)


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with closing(open_store(Path(sys.argv[1]))) as store:
            tune_if_due(ProjectConfig(store), to_stderr)
    except (LabelworthError, OSError) as error:
        to_stderr(str(error))
        sys.exit(2)
