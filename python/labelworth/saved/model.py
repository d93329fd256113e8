"""Saving a model, and predicting with one that was saved."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError, ModelFileError
from labelworth.evaluation.drift import Drift, PoolProfile
from labelworth.features.encoders import Encoder, EncoderSpec
from labelworth.features.encoders.custom import FunctionEncoder
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.fields import encoder_of
from labelworth.losses import LabelCosts, NumberLoss
from labelworth.models.base import Model, Portable, Predictor, Teacher, predictive
from labelworth.models.tagger import portable  # noqa: F401  It registers the tagger's kind.
from labelworth.models.tuned.encoder import EncoderWeights, tuning_in
from labelworth.models.tuned.heads import Calibration
from labelworth.models.tuned.network import TunedNetwork
from labelworth.saved.archive import Arrays, pack, read_archive, reading, unpack, write_archive
from labelworth.saved.distillation import distil
from labelworth.saved.migrations import upgrade
from labelworth.serialization import PORTABLE
from labelworth.tasks import make_task
from labelworth.tasks.base import Label, Task, check_collection
from labelworth.tasks.scale import Scale
from labelworth.text.splitting import characters, find_words
from labelworth.types import Probabilities
from labelworth.utility import Name, Utility

TUNED_FILE = "labelworth.npz"
"""In a fine-tuned model's folder: the task, the utility and the calibration."""


class SavedModel:
    """A trained model that predicts without its learner or project. `load_model` returns one.

    For texts and tables it is fine-tuned, or else distilled from the learner's model, whose
    predictions it comes close to. It cannot learn, and may be called from several threads at once.
    For tagging and spans an item is a list of words, or a string, which `words` splits. A model
    of sequences of characters splits a string into those.

    Attributes:
        utility: The utility that `predict` maximises.
        about: How many items were `labelled`, the `encoder`, how the project read its `files`, and
            the `agreement` with the learner's decisions on its pool.

    Examples:
        >>> import pathlib, tempfile
        >>> import labelworth as lw
        >>> texts = [f"lunch at {hour}" for hour in ("one", "two", "noon")]
        >>> texts += [f"claim your {thing} prize" for thing in ("cash", "free", "big")]
        >>> learner = lw.Learner(texts, "text", ["ham", "spam"])
        >>> learner.teach(0, "ham")
        >>> learner.teach(3, "spam")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     learner.save_model(path := pathlib.Path(folder, "filter.model"))
        ...     model = lw.load_model(path)
        >>> model.labels
        ['ham', 'spam']
        >>> model.predict_proba(["lunch at six"]).shape
        (1, 2)
    """

    def __init__(
        self,
        task: Task,
        utility: Utility,
        model: Predictor,
        about: Mapping[str, Any],
        profile: PoolProfile | None = None,
    ) -> None:
        self.task, self.utility, self._model = task, utility, model
        self.about, self.profile = about, profile

    def __repr__(self) -> str:
        return f"<SavedModel {self.task.name}: learned from {self.about['labelled']} items>"

    @property
    def labels(self) -> list[Name]:
        """The class names in the order of `predict_proba`'s columns; for spans, the IOB2 tags."""
        return list(self.task.labels)

    def predict_proba(self, items: Any) -> Probabilities:
        """The predictive distribution of each item.

        Args:
            items: Items of the kind that the learner was given.

        Returns:
            An array of shape (items, labels), with columns in the order of `labels`. For tagging
            and spans, a list with an array of shape (words, tags) for each item. For numbers, an
            array of shape (items, 2) that holds means and standard deviations.
        """
        return self.task.by_item(*self._predictive(items))

    def predict(self, items: Any) -> list[Label]:
        """The decision of highest expected utility for each item.

        Args:
            items: Items of the kind that the learner was given.

        Returns:
            For each item a decision's name, a list of labels or tags, or a number.
        """
        return self.task.predictions(*self._predictive(items), self.utility)

    def predict_interval(self, items: Any, level: float = 0.9) -> FloatArray:
        """A prediction interval for each item's number.

        Args:
            items: Items of the kind that the learner was given.
            level: The probability that an interval holds the true number.

        Returns:
            The low and the high ends, of shape (items, 2).
        """
        return self.task.intervals(self._predictive(items)[0], level)

    def drift(self, items: Any) -> Drift | None:
        """Whether new items are unlike the pool that the model learned from.

        Args:
            items: Items of the kind that the learner was given.

        Returns:
            The comparison, which is true if they are. It is `None` for under 20 distinct items, for
            a pool of under 100, and for a file that holds nothing about its pool.
        """
        rows = self.task.check(check_collection(self._split(items)))
        return None if self.profile is None else self.profile.compare(self.task, rows)

    def _predictive(self, items: Any) -> tuple[FloatArray, IntArray]:
        return predictive(self._model, self.task, self._split(items))

    def _split(self, items: Any) -> Any:
        stated = (self.about.get("files") or {}).get("split") == "characters"
        split = characters if stated or getattr(self._model, "alphabet", "") else self.words
        return self.task.split_strings(items, split)

    @staticmethod
    def words(text: str) -> list[str]:
        """The words of a string, split as in a project's files. A tagger gives a tag for each."""
        return [text[start:end] for start, end in find_words(text)]


def save_model(
    path: str | os.PathLike[str],
    task: Task,
    utility: Utility,
    model: Model,
    about: Mapping[str, Any],
    profile: PoolProfile | None,
    inputs: Iterable[Path] = (),
) -> float | None:
    """Write a predictor that is close to `model`, but never over one of `inputs`.

    Returns:
        For classes of texts or rows, the share of the model's decisions on its pool that are kept.
    """
    file, exported = _path(path), model.export()
    predictor, agreement = (
        distil(exported, utility) if isinstance(exported, Teacher) else (exported, None)
    )
    encoder = predictor.encoder
    spec = encoder and (encoder.spec.to_dict() if encoder.spec else "own")
    contents = _contents(task, utility, {**about, "encoder": spec, "agreement": agreement})
    parts = {"contents": contents, "model": predictor, "profile": profile}
    others = map(encoder_of, exported.features) if isinstance(exported, Teacher) else ()
    if tuning := tuning_in([encoder, *others]):
        parts["tuning"] = replace(tuning, folds={})
    _write(file, parts, inputs)
    return agreement


def save_tuned(
    folder: Path,
    task: Task,
    utility: Utility,
    network: TunedNetwork,
    about: Mapping[str, Any],
    profile: PoolProfile | None,
) -> None:
    """Write a fine-tuned network's own files, and `TUNED_FILE` beside them."""
    network.save(folder)
    contents = _contents(task, utility, {**about, "encoder": None, "agreement": None})
    parts = {"contents": contents, "calibration": list(network.calibration), "profile": profile}
    _write(folder / TUNED_FILE, parts, ())


def _contents(task: Task, utility: Utility, about: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "task": task.name,
        "answer": task.answer,
        "labels": asdict(task.declared) if isinstance(task.declared, Scale) else task.declared,
        "utility": _utility_to_dict(utility),
        "about": about,
    }


def _write(file: Path, parts: Mapping[str, Any], inputs: Iterable[Path]) -> None:
    arrays: Arrays = {}
    description = {name: pack(part, arrays, {}) for name, part in parts.items()}
    write_archive(file, description, arrays, inputs)


def is_saved_model(path: Path) -> bool:
    """Whether it is a file, or a fine-tuned model's folder, and so not a project."""
    return path.is_file() or (path / TUNED_FILE).is_file()


def load_model(path: str | os.PathLike[str], embeddings: Any = None) -> SavedModel:
    """Load a saved model's file, or a fine-tuned model's folder. It uses no pickle.

    A pretrained encoder is fetched at its pinned revision when it is first needed.

    Args:
        path: What `Learner.save_model`, `fine_tune` or their commands wrote.
        embeddings: The function that makes the vectors, if the model learned from your own; or the
            encoder's new folder, if it has moved. Otherwise leave it out.

    Returns:
        The model.

    Raises:
        ModelFileError: If the file is missing, damaged or from a newer release, or `embeddings`
            does not suit it.

    Examples:
        >>> import pathlib, tempfile
        >>> import labelworth as lw
        >>> texts = [f"lunch at {hour}" for hour in ("one", "two", "noon")]
        >>> texts += [f"claim your {thing} prize" for thing in ("cash", "free", "big")]
        >>> learner = lw.Learner(texts, "text", ["ham", "spam"])
        >>> learner.teach(0, "ham")
        >>> learner.teach(3, "spam")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     learner.save_model(path := pathlib.Path(folder, "filter.model"))
        ...     model = lw.load_model(path)
        >>> model.predict(["claim a free prize"])
        ['spam']
    """
    file = _path(path)
    if tuned := (file / TUNED_FILE).is_file():
        file /= TUNED_FILE
    description, arrays = read_archive(file)
    with reading(file):
        description = upgrade(description, arrays)
        contents = unpack(description["contents"], arrays, {}, {})
        labels, about = contents["labels"], contents["about"]
        if isinstance(labels, dict):
            labels = Scale(labels["low"], labels["high"], labels["step"])
        task = make_task(contents["task"], labels, contents["answer"])
        utility = task.align(_utility_from_dict(contents["utility"]))
        encoder = _encoder(file, about["encoder"], embeddings, task)
        if tuning := unpack(description.get("tuning"), arrays, {}, PORTABLE):
            encoder = _tuned(file, encoder, tuning, about["encoder"]["name"], task)
        context = {"encoder": encoder}
        profile = unpack(description.get("profile"), arrays, context, PORTABLE)
        if not isinstance(profile, PoolProfile | None):
            raise TypeError("not a profile")
        if not tuned:
            predictor = unpack(description["model"], arrays, context, PORTABLE)
            if not isinstance(predictor, Portable):
                raise TypeError("not a predictor")
            return SavedModel(task, utility, predictor, about, profile)
        calibration = Calibration(*map(float, description["calibration"]))
    network = TunedNetwork.load(file.parent, task, calibration)
    return SavedModel(task, utility, network, about, profile)


def is_default_utility(task: Task, utility: Utility) -> bool:
    """Whether it equals the utility that the task has when none is stated."""

    def plain(each: Utility) -> Any:
        arrays: Arrays = {}
        return pack(_utility_to_dict(each), arrays, {}), [x.tolist() for x in arrays.values()]

    return bool(plain(utility) == plain(task.align(None)))


def _utility_to_dict(utility: Utility) -> dict[str, Any]:
    """The arguments from which the public constructors make it again."""
    if isinstance(utility, LabelCosts):
        return {"kind": "label costs", "missing": utility.missing, "adding": utility.adding}
    if isinstance(utility, NumberLoss):
        costs = {"too_high": utility.too_high, "too_low": utility.too_low}
        return {"kind": "number loss", "loss": utility.loss, "threshold": utility.threshold} | costs
    if utility.end_uses[0][1] is not utility:
        uses = [(weight, _utility_to_dict(use)) for weight, use in utility.end_uses]
        return {"kind": "separate", "uses": uses}
    names = {"classes": utility.classes, "decisions": utility.decisions}
    return {"kind": "table", "matrix": utility.matrix} | names


def _utility_from_dict(state: Mapping[str, Any]) -> Utility:
    match state["kind"]:
        case "label costs":
            return LabelCosts(state["missing"], state["adding"])
        case "number loss":
            settings = {name: state[name] for name in ("too_high", "too_low", "threshold")}
            return NumberLoss(state["loss"], **settings)
        case "separate":
            return Utility.separate([(w, _utility_from_dict(use)) for w, use in state["uses"]])
    return Utility(state["matrix"], state["classes"], state["decisions"])


def _path(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"give the name of the model's file, not {path!r:.60}")
    return Path(path).expanduser()


def _tuned(
    file: Path, encoder: Encoder | None, tuning: EncoderWeights, stated: str, task: Task
) -> Encoder:
    """The encoder with the file's own weights. Its folder may have moved from the `stated` one."""
    if not isinstance(encoder, PretrainedEncoder):
        raise ModelFileError(f"{file} holds a tuned encoder, so give no function as embeddings")
    if tuning.name == stated:
        tuning = replace(tuning, name=encoder.spec.name)
    return tuning.applied_to(encoder, task, None)


def _encoder(file: Path, stated: Any, given: Any, task: Task) -> Encoder | None:
    if stated is None:
        if given is not None:
            raise ModelFileError(f"{file} learned from no embeddings, so leave them out")
        return None
    if callable(given):
        return FunctionEncoder(given, task)
    if stated == "own":
        raise ModelFileError(
            f"{file} learned from vectors of your own; load it from Python with the function that "
            "makes them: load_model(path, embeddings=function)"
        )
    spec = EncoderSpec.from_dict(stated)
    if given is None:
        return PretrainedEncoder(spec)
    if not isinstance(given, (str, os.PathLike)):
        raise ModelFileError(
            f"embeddings must be a function or the encoder's folder, not {given!r:.60}"
        )
    return PretrainedEncoder(replace(spec, name=os.fspath(given)))
