"""A project's encoder: choosing and pinning it, checking it, and opening it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomlkit

from labelworth.errors import InputError, LabelworthError
from labelworth.features.encoders import AUTO, NONE, EncoderSpec, by_word, default_embeddings, files
from labelworth.features.encoders.custom import GivenVectors
from labelworth.features.encoders.defaults import (
    SECOND_ENCODERS,
    check_readable,
    default_model,
    resolve_spec,
    split_pin,
)
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.encoders.pytorch import runtime
from labelworth.features.encoders.resolve import read_vectors
from labelworth.models import build_model, config_for, uses_names
from labelworth.models.base import ModelConfig
from labelworth.project.input_files import InputFiles
from labelworth.project.settings.model import SETTINGS_FILE, Settings, settings_text
from labelworth.project.store import CACHE_FOLDER
from labelworth.project.tuned_encoder import TuningFolder
from labelworth.tasks.base import Task, TaskType
from labelworth.tasks.image_refs import ImageRef

if TYPE_CHECKING:
    from labelworth.project.config import ProjectConfig

FALLBACK = "so only the built-in features are used"
_EMBEDDINGS = re.compile(r"""^[ \t"']*embeddings[ \t"']*=.*\n""", re.MULTILINE)


def first_settings(embeddings: str | None, model: str | None, kind: TaskType) -> dict[str, str]:
    """A new project's `embeddings`, and `encoder` for a named model, if these can work."""
    source = embeddings or default_embeddings()
    task = kind(kind.label_type.placeholder_names())
    check_model(model, source, task)
    if source in (AUTO, NONE) or source.endswith(".npy"):
        return {"embeddings": source}
    spec = resolve_spec(*split_pin(source), task)
    check_encoder(spec)
    return {"embeddings": spec.name, "encoder": spec.pin}


def names_array(settings: Settings) -> bool:
    """Whether the vectors are in a file of the project's."""
    return (settings.embeddings or "").endswith(".npy")


def wants_encoder(project: ProjectConfig) -> bool:
    """Whether the settings ask for a pretrained model, at least for some languages."""
    settings = project.settings
    if settings.embeddings != AUTO:
        return settings.embeddings not in (None, NONE) and not names_array(settings)
    items = project.task.item_type
    readable = items.is_encoded_whole() or project.store.items.has_prose()
    return readable and _config(project).uses_vectors


def reads_names(project: ProjectConfig) -> bool:
    """Whether the project's model can learn from the labels' names and descriptions."""
    return uses_names(_config(project), project.task)


def _config(project: ProjectConfig) -> ModelConfig:
    model = project.settings.model if project.model is None else project.model
    return config_for(model, project.task)


def open_encoder(
    folder: Path, settings: Settings, task: Task, items: Sequence[Any], tuned: bool = True
) -> PretrainedEncoder | None:
    """The encoder of a project that wants one, unless none can read these items.

    If it may be `tuned`, it has the latest weights of the setting `tune_encoder`.
    """
    pin = _pinned(settings) or default_model(task, items)
    if pin is None:
        return None
    name, revision = split_pin(pin)
    if settings.embeddings != AUTO:
        check_readable(name, task, items)
    name = str(folder / name) if (folder / name).is_dir() else name
    has_second = settings.embeddings == AUTO and settings.goal_type.takes_second_encoder
    second = SECOND_ENCODERS.get(name) if has_second else None
    encoder = PretrainedEncoder(resolve_spec(name, revision, task), folder / CACHE_FOLDER, second)
    return TuningFolder(folder, settings).apply(encoder, task) if tuned else encoder


def _pinned(settings: Settings) -> str | None:
    """The pin, unless `embeddings` has since been given another model or revision."""
    if settings.embeddings == AUTO:
        return settings.encoder
    pinned = settings.encoder and split_pin(settings.encoder)[0] == settings.embeddings
    return settings.encoder if pinned else settings.embeddings


def pin_encoder(project: ProjectConfig) -> list[str]:
    """Write the encoder's name and revision into project.toml. Returns notes for the user."""
    settings = project.settings
    if not wants_encoder(project) or not len(project.store.items):
        return []
    try:
        encoder = open_encoder(
            project.path, settings, project.task, project.store.items.for_learner(), tuned=False
        )
        if encoder is None:
            return [f"No default encoder supports this script, {FALLBACK}."]
        name, revision = encoder.spec.name, encoder.spec.revision
        size = files.download_size(name, revision)
    except LabelworthError as error:
        if settings.embeddings != AUTO:
            raise
        return [f"No encoder for now: {error}, {FALLBACK}. `labelworth encode` tries again."]
    if _pinned(settings) != encoder.spec.pin:
        _write_pin(project, encoder.spec.pin)
    notes = []
    if (second := encoder.second) and not files.find_local(second.spec.name, second.spec.revision):
        notes.append(
            f"A second encoder, {second.spec.name} (about 330 MB), will be downloaded once there "
            f'are a few dozen labels; embeddings = "{name}" does without.'
        )
    if size == 0:
        return [f"Encoder: {name} at revision {revision[:8]}, which is on this machine.", *notes]
    amount = "Its weights" if size is None else f"{size / 1e6:,.{int(size < 1e7)}f} MB"
    return [
        f"Encoder: {name} at revision {revision[:8]}. {amount} will be downloaded from "
        'huggingface.co when it is first used; embeddings = "none" in project.toml does without.',
        *notes,
    ]


def _write_pin(project: ProjectConfig, pin: str) -> None:
    path = project.path / SETTINGS_FILE
    with project.store.writing():
        document = tomlkit.parse(settings_text(path))
        document.pop("encoder", None)
        # Beside `embeddings`: at the end it would fall under a table that is only commented out.
        line = f"encoder = {tomlkit.string(pin).as_string()}\n"
        text = re.sub(
            _EMBEDDINGS, lambda found: found[0] + line, tomlkit.dumps(document) + "\n", count=1
        )
        project.replace_settings(text.rstrip() + "\n")


def check_project(project: ProjectConfig) -> None:
    """Refuse a model or embeddings that the project's learner could not be built with."""
    settings, task = project.settings, project.task
    check_model(settings.model, settings.embeddings, task)
    if settings.tune_encoder:
        runtime.require("the setting tune_encoder")
    if not names_array(settings) and not wants_encoder(project):
        return
    items = project.store.items.for_learner()
    if names_array(settings):
        targets = settings.targets and InputFiles(project).read_targets(settings.targets)[0]
        vectors = read_vectors(project.path / str(settings.embeddings))
        GivenVectors(vectors, task, [*(targets or ()), *items])
        return
    try:
        encoder = open_encoder(project.path, settings, task, items, tuned=False)
    except files.UnreachableError as error:
        if settings.embeddings != AUTO:
            raise
        warnings.warn(f"{error}, {FALLBACK}", stacklevel=2)
    else:
        if encoder is not None:
            check_encoder(encoder.spec)


def check_model(model: str | None, embeddings: str | None, task: Task) -> None:
    """Refuse a model that does not suit the task, or cannot use the embeddings."""
    if model is not None:
        build_model(model, task, task.check([]), 0)
    if embeddings is None or embeddings in (NONE, AUTO):
        return
    if not config_for(model, task).uses_vectors:
        raise InputError(f"the model {model or task.default_model} takes no embeddings")
    if embeddings.endswith(".npy") and by_word(task):
        raise InputError(
            "annotators may split words, which an array of vectors cannot follow; "
            "give embeddings as auto, or as an encoder's name or folder"
        )


def check_encoder(spec: EncoderSpec) -> None:
    """Refuse a model that is on this machine and cannot be run. Nothing is fetched or kept."""
    if files.find_local(spec.name, spec.revision) is not None:
        PretrainedEncoder(spec).encode(
            [_blank_image() if spec.images else ["a"] if spec.layers else "a"]
        )


def _blank_image() -> ImageRef:
    from PIL import Image

    return ImageRef.of_pillow(Image.new("RGB", (8, 8)), "a blank image")
