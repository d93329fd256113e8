"""Models, which give predictive probabilities and say how one label would move the others."""

from __future__ import annotations

import os
import warnings
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from labelworth import progress
from labelworth.alignment import is_pandas
from labelworth.errors import InputError, listing
from labelworth.features.encoders import AUTO, NONE
from labelworth.features.label_texts import check_descriptions
from labelworth.models.base import CheckpointCache, Model, ModelConfig, ModelInputs
from labelworth.models.sampled import Subsampled
from labelworth.tasks.base import Items, Task

if TYPE_CHECKING:
    from labelworth.models.custom import Own as Own
    from labelworth.models.ensemble import Ensemble as Ensemble
    from labelworth.models.gp.config import Gaussian as Gaussian
    from labelworth.models.parzen import Parzen as Parzen
    from labelworth.models.tagger.model import Tagger as Tagger
    from labelworth.models.votes.model import Votes as Votes

MODELS = {
    "tagger": "labelworth.models.tagger.model:Tagger",
    "gaussian": "labelworth.models.gp.config:Gaussian",
    "parzen": "labelworth.models.parzen:Parzen",
}
"""Model configurations by name. Each can be made without arguments."""

_CONFIGS = {
    "Ensemble": "labelworth.models.ensemble:Ensemble",
    "Gaussian": MODELS["gaussian"],
    "Own": "labelworth.models.custom:Own",
    "Parzen": MODELS["parzen"],
    "Tagger": MODELS["tagger"],
    "Votes": "labelworth.models.votes.model:Votes",
}


def config_for(model: Any, task: Task) -> ModelConfig:
    """The configuration that a learner's `model` argument asks for."""
    if model is None:
        model = task.default_model
    if isinstance(model, str):
        if model not in MODELS:
            raise InputError(f"there is no model {model!r}; choose one of {listing(MODELS)}")
        model = resolve_name(MODELS[model])()
    if isinstance(model, ModelConfig):
        return model
    from labelworth.models.ensemble import Ensemble, has_attribute

    if not isinstance(model, (list, tuple)) and not has_attribute(model, "fit"):
        raise InputError(
            f"model must be one of {listing(MODELS)}, a model such as Gaussian() or Own(yours), "
            f"or one or more scikit-learn classifiers, not {model!r:.80}"
        )
    return Ensemble(model)


def for_items(model: Any, items: Any) -> Any:
    """A learner's `model` argument, with any predictions that it holds in the items' order."""
    return model.for_items(items) if isinstance(model, ModelConfig) and is_pandas(items) else model


def uses_names(config: ModelConfig, task: Task) -> bool:
    """Whether the model learns from the labels' names and descriptions in this task."""
    return config.uses_names and task.item_type.takes_strings


def build_model(
    model: Any,
    task: Task,
    items: Items,
    seed: int,
    embeddings: Any = None,
    descriptions: Any = None,
    sample_from: int | None = None,
    checkpoints: CheckpointCache | None = None,
) -> Model:
    """The model that a learner's `model`, `embeddings` and `descriptions` ask for.

    If a sample of a large pool will do, `sample_from` is the row at which that pool starts.
    """
    config = config_for(model, task)
    if task.answer not in config.answers:
        raise InputError(
            f"the model {config!r:.80} gives one class for each unit; for answer={task.answer!r}, "
            "leave the model out, or give Gaussian(...) or Own(yours)"
        )
    if descriptions is not None:
        descriptions = check_descriptions(descriptions, task.label_type.declared(task.labels))
        if not uses_names(config, task):
            if descriptions:
                warnings.warn("only the default model for texts reads descriptions", stacklevel=4)
            descriptions = None
    encoder = None
    if wants_embeddings(config, embeddings):
        from labelworth.features.encoders.resolve import resolve_encoder  # Slow to import.

        if not config.uses_vectors:
            raise InputError(f"the model {type(config).__name__} takes no embeddings")
        encoder = resolve_encoder(embeddings, task, items)

    @progress.step("Computing features")
    def build(rows: Items) -> Model:
        return config.build(ModelInputs(task, rows, seed, encoder, descriptions))

    if not config.scales_up:
        return build(items)
    first = len(items) if sample_from is None else sample_from
    whole = partial(Subsampled.of, task, items, first, seed, encoder, build)
    key = repr((config, seed, descriptions, sample_from))
    return whole() if checkpoints is None else checkpoints.fetch(task, items, encoder, key, whole)


def default_embeddings(embeddings: Any, task: Task) -> Any:
    """The library's `embeddings`. Left out, it is `auto` for items that need an encoder."""
    if embeddings is None and task.item_type.needs_encoder:
        return os.environ.get("LABELWORTH_EMBEDDINGS") or AUTO
    return embeddings


def wants_embeddings(config: ModelConfig, embeddings: Any) -> bool:
    """Whether `embeddings` asks for an encoder. `auto` does only for a model that can use one."""
    if isinstance(embeddings, str) and embeddings in (AUTO, NONE):
        return embeddings == AUTO and config.uses_vectors
    return embeddings is not None


def __getattr__(name: str) -> Any:
    if name not in _CONFIGS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(_CONFIGS[name])
