"""The vectors that a project's learner is built on: all, or those computed so far."""

from __future__ import annotations

import random
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labelworth.errors import LabelworthError
from labelworth.features.encoders import AUTO, NONE
from labelworth.features.encoders.background import (
    BackgroundEncoding,
    DeferredEncoder,
    PartialEncoder,
)
from labelworth.models.sampled import SAMPLE, sample_of
from labelworth.project.encoder import (
    FALLBACK,
    names_array,
    open_encoder,
    reads_names,
    wants_encoder,
)
from labelworth.project.tuned_encoder import TuningFolder

if TYPE_CHECKING:
    from labelworth.cluster import Cluster
    from labelworth.features.encoders.pretrained import PretrainedEncoder
    from labelworth.project.config import ProjectConfig

MIN_ENCODED = 200
"""Unlabelled items that must have vectors, before the model and its choices rest on them."""
FIRST_WAIT = 1.5
"""Seconds for which the first model waits to learn what the cache holds."""


class EmbeddingProvider:
    """Gives a project's learner its encoder, which computes missing vectors when asked."""

    activity = notice = ""
    """For the user: the progress of encoding, and why it failed."""
    _tuned = True

    def __init__(self, project: ProjectConfig) -> None:
        self._project = project

    def arguments(self, items: Sequence[Any], targets: Sequence[Any] | None) -> dict[str, Any]:
        """A new learner's `embeddings` and `descriptions`."""
        project, settings = self._project, self._project.settings
        if names_array(settings):
            return {"embeddings": str(project.path / str(settings.embeddings))}
        if not wants_encoder(project):
            return {"embeddings": NONE}
        encoder = self._encoder(items, targets or ()) or NONE
        if not reads_names(project):
            return {"embeddings": encoder}
        described = {
            name: text for name, text in settings.descriptions.items() if name in settings.labels
        }
        return {"embeddings": encoder, "descriptions": described}

    def has_grown(self) -> bool:
        """Whether a new learner would have markedly more vectors than the last."""
        return False

    def waiting(self) -> list[int]:
        """The items that the last learner has no vectors for."""
        return []

    def _encoder(self, items: Sequence[Any], targets: Sequence[Any]) -> Any:
        project, settings = self._project, self._project.settings
        try:
            encoder = open_encoder(project.path, settings, project.task, items, self._tuned)
            # With every vector in the cache, the model itself is not needed.
            if encoder is not None and not encoder.holds(
                project.task.to_encode([*targets, *items])
            ):
                encoder.download()
        except LabelworthError as error:
            if settings.embeddings != AUTO:
                raise
            warnings.warn(f"{error}, {FALLBACK}", stacklevel=2)
            return None
        return encoder


class UntunedEmbeddings(EmbeddingProvider):
    """The encoder as it was pretrained, for replaying the labels from the first."""

    _tuned = False


class NoEmbeddings(EmbeddingProvider):
    """For a learner whose model will not be used."""

    def arguments(self, items: Sequence[Any], targets: Sequence[Any] | None) -> dict[str, Any]:
        return {"embeddings": NONE}


class ClusterEmbeddings(EmbeddingProvider):
    """Has a cluster make the vectors that the cache lacks."""

    def __init__(self, project: ProjectConfig, cluster: Cluster) -> None:
        super().__init__(project)
        self._cluster = cluster

    def _encoder(self, items: Sequence[Any], targets: Sequence[Any]) -> Any:
        encoder = super()._encoder(items, targets)
        if encoder is not None:
            encoder.fill(self._project.task.to_encode([*targets, *items]), self._cluster)
        return encoder


class BackgroundEmbeddings(EmbeddingProvider):
    """Encodes on a thread. A learner is built again each time the vectors have doubled."""

    def __init__(self, project: ProjectConfig) -> None:
        super().__init__(project)
        self._encoding: BackgroundEncoding | None = None
        self._wanted: object = None
        self._used = np.zeros(0, dtype=np.bool_)
        self._seen = (0, False)
        self._inputs: list[Sequence[Any]] = []
        """For each field that is encoded, its value in the items and then in the targets."""
        self._second: DeferredEncoder | None = None
        self._second_failure = ""

    def arguments(self, items: Sequence[Any], targets: Sequence[Any] | None) -> dict[str, Any]:
        self._used = self._used[:0]
        if self._encoding is not None and not wants_encoder(self._project):
            self._encoding.stop()
            self._encoding = self._wanted = None
            self._stop_second()
        return super().arguments(items, targets)

    @property
    def activity(self) -> str:  # type: ignore[override]
        encoding = self._second_encoding() if self._seen[1] else self._encoding
        if encoding is None:
            return ""
        if encoding.downloading:
            return "fetching the encoder…"
        return f"encoding {encoding.encoded.sum():,} of {len(encoding.encoded):,}…"

    @property
    def notice(self) -> str:  # type: ignore[override]
        if self._second_failure:
            return f"The second encoder failed: {self._second_failure}, so it is not used."
        if self._encoding is None or not (self._seen[1] and self._encoding.failure):
            return ""
        rest = "so it is used for only some items" if len(self._used) else FALLBACK
        return f"The encoder failed: {self._encoding.failure}, {rest}."

    def has_grown(self) -> bool:
        if self._encoding is None:
            return False
        if (second := self._second_encoding()) and second.finished.is_set():
            return True
        (before, _), (count, finished) = self._seen, self._progress(self._encoding)
        if finished and count == before:
            self._seen = count, True
        return count > before and (finished or count >= max(2 * before, MIN_ENCODED))

    def waiting(self) -> list[int]:
        return np.flatnonzero(~self._used).tolist()

    def _encoder(self, items: Sequence[Any], targets: Sequence[Any]) -> Any:
        project, settings, task = self._project, self._project.settings, self._project.task
        labelled = [item for item, _ in project.store.states.labels()]
        tuning = TuningFolder(project.path, settings).version()
        wanted = (settings.embeddings, settings.encoder, tuning, items, targets)
        if self._encoding is None or wanted != self._wanted:
            if self._encoding is not None:
                self._encoding.stop()
            self._stop_second()
            self._inputs, size = task.encoder_inputs([*items, *targets]), len(items) + len(targets)
            first = [*labelled, *_sampled(len(items), settings.seed)]
            if len(self._inputs) > 1:  # An item is of use only once all its fields are encoded.
                first += random.Random(settings.seed).sample(range(len(items)), len(items))
            self._wanted, self._encoding = (
                wanted,
                BackgroundEncoding(
                    lambda: open_encoder(project.path, settings, task, items),
                    [value for values in self._inputs for value in values],
                    first=[at + size * field for at in first for field in range(len(self._inputs))],
                    seed=settings.seed,
                ),
            )
            self._encoding.cache_scanned.wait(FIRST_WAIT)
        encoder = self._encoding.encoder
        self._seen = self._progress(self._encoding)
        if not self._inputs:
            return None
        encoded = self._encoding.encoded.reshape(len(self._inputs), -1).min(axis=0)[: len(items)]
        missing = [item for item in labelled if not encoded[item]]
        unlabelled = encoded.sum() - len(labelled) + len(missing)
        if encoder is None or not (encoded.all() or unlabelled >= MIN_ENCODED):
            return None
        if not self._encoding.failure:  # These were labelled before they were encoded.
            encoder.encode([values[item] for values in self._inputs for item in missing])
        self._used = encoded
        return PartialEncoder(encoder, self._second_encoder(encoder) if encoded.all() else None)

    def _second_encoder(self, encoder: PretrainedEncoder) -> DeferredEncoder | None:
        if (encoding := self._second_encoding()) and encoding.finished.is_set():
            self._second_failure = encoding.failure
            self._stop_second()
        if self._second is None and encoder.second and not self._second_failure:
            self._second = DeferredEncoder(encoder.second)
        return self._second

    def _second_encoding(self) -> BackgroundEncoding | None:
        return None if self._second is None else self._second.encoding

    def _stop_second(self) -> None:
        if self._second is not None:
            self._second.prepare([])
        self._second = None

    @staticmethod
    def _progress(encoding: BackgroundEncoding) -> tuple[int, bool]:
        finished = encoding.finished.is_set()  # First, so that the count is then final.
        return int(encoding.encoded.sum()), finished


def _sampled(count: int, seed: int) -> list[int]:
    """The items that the model of a very large pool starts with, in a random order."""
    items = sample_of(count, seed).tolist() if count > SAMPLE else []
    return random.Random(seed).sample(items, len(items))
