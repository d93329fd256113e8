"""How each type of item is given to a transformer."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from labelworth.arrays import IntArray, offsets_of
from labelworth.features.encoders import files
from labelworth.features.encoders.pooling import MAX_SEQUENCE_LENGTH
from labelworth.features.encoders.pytorch import runtime
from labelworth.features.encoders.tokenizer import Tokenizer, overlapping_windows
from labelworth.tasks.base import Items
from labelworth.tasks.image_refs import MODEL_SIZE, ImageError

_PAD_TO = 4
"""Batches are a multiple of this long, since kernels are prepared anew for each shape."""
_PREDICTED_AT_ONCE = 32


class Window(NamedTuple):
    """What the network reads at once: an image, a text, or a sentence or a stretch of one."""

    content: Any
    length: int
    """In tokens, or zero for an image."""
    parts: IntArray
    """The parts that it predicts, numbered through all the items."""
    positions: IntArray | None = None
    """For words, where the first token of each part is."""


def batches_by_length(windows: Sequence[Window]) -> Iterator[list[Window]]:
    """Batches that need the least padding."""
    ordered = sorted(windows, key=lambda window: window.length)
    for start in range(0, len(ordered), _PREDICTED_AT_ONCE):
        yield ordered[start : start + _PREDICTED_AT_ONCE]


class Inputs(ABC):
    """Reads items as the model in a folder takes them."""

    auto_class: ClassVar[str]
    pipeline: ClassVar[str]
    """The task's name in `transformers.pipeline`."""
    pipeline_options: ClassVar[str] = ""
    file: ClassVar[str]
    """The model's file that says how to read them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def config(self) -> dict[str, Any]:
        """What the model's config must say for these inputs."""
        return {}

    def trim(self, model: Any) -> None:  # noqa: B027
        """Have the model leave out work that its outputs for these inputs do not depend on."""

    @staticmethod
    def can_read(item: Any) -> bool:
        """Whether the item's content is still there."""
        return True

    @abstractmethod
    def windows(self, items: Items) -> list[Window]:
        """Windows that hold every part once, in order."""

    @abstractmethod
    def outputs(self, model: Any, windows: Sequence[Window]) -> Any:
        """A tensor of shape (parts, outputs)."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the files by which `transformers.pipeline` reads items in the same way."""


class TextInputs(Inputs):
    """A text's first tokens."""

    auto_class = "AutoModelForSequenceClassification"
    pipeline, pipeline_options = "text-classification", "truncation=True"
    file = files.TOKENIZER

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer = tokenizer = Tokenizer(folder)
        config = files.read_config(folder, "config.json")
        positions = config.get("max_position_embeddings") or config.get("n_positions") or 0
        self._max_length = min(positions - 2, MAX_SEQUENCE_LENGTH)
        if self._max_length <= 0:
            self._max_length = MAX_SEQUENCE_LENGTH
        self._max_tokens = self._max_length - len(tokenizer.start_ids) - len(tokenizer.end_ids)
        stated = (config.get(f"{name}_token_id") for name in ("pad", "eos"))
        self._pad = next((each for each in stated if isinstance(each, int)), 0)

    def config(self) -> dict[str, Any]:
        return {"pad_token_id": self._pad}

    def trim(self, model: Any) -> None:
        """These heads read only the first token, so after the last attention the rest can go."""
        if model.config.model_type in ("bert", "roberta", "xlm-roberta"):
            projection = model.base_model.encoder.layer[-1].attention.output
            projection.register_forward_pre_hook(_first_tokens)

    def windows(self, items: Items) -> list[Window]:
        tokens = (self._tokenizer.encode_text(text)[: self._max_tokens] for text in items)
        return [self._window(ids, np.array([at])) for at, ids in enumerate(tokens)]

    def _window(self, ids: list[int], parts: IntArray, positions: IntArray | None = None) -> Window:
        whole = self._tokenizer.start_ids + ids + self._tokenizer.end_ids or [self._pad]
        return Window(whole, len(whole), parts, positions)

    def outputs(self, model: Any, windows: Sequence[Window]) -> Any:
        import torch

        lengths = np.array([window.length for window in windows])
        longest = min(-(-lengths.max() // _PAD_TO) * _PAD_TO, self._max_length)
        mask = np.arange(longest) < lengths[:, None]
        ids = np.full(mask.shape, self._pad, dtype=np.int64)
        ids[mask] = np.concatenate([window.content for window in windows])
        given = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        return model(**{k: torch.from_numpy(x).to(model.device) for k, x in given.items()}).logits

    def save(self, folder: Path) -> None:
        import tokenizers

        # The generic class takes tokenizer.json as it is. A family's own class would rebuild it
        # from settings that have not been fetched.
        tokenizer = tokenizers.Tokenizer.from_file(str(self._folder / self.file))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        config = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_max_length": self._max_length,
            "model_input_names": ["input_ids", "attention_mask"],
            "pad_token": tokenizer.id_to_token(self._pad),
            "split_special_tokens": True,
        }
        config |= self._adapt(tokenizer)
        tokenizer.save(str(folder / self.file))
        (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2), "utf-8")

    def _adapt(self, tokenizer: Any) -> dict[str, Any]:
        """Change the tokenizer that is to be saved, and return its further settings."""
        return {}


def _first_tokens(_: Any, states: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each[:, :1] for each in states)


class WordInputs(TextInputs):
    """Each word is predicted at its first token. A long sentence has overlapping windows."""

    auto_class = "AutoModelForTokenClassification"
    pipeline, pipeline_options = "token-classification", 'aggregation_strategy="first"'

    def trim(self, model: Any) -> None:
        """Every token's state is needed."""

    def windows(self, items: Items) -> list[Window]:
        distinct = {word for sentence in items for word in sentence}
        tokens = {word: self._tokenizer.encode_word(word, joined=False) for word in distinct}
        windows, first = [], 0
        for sentence in items:
            ids = [token for word in sentence for token in tokens[word]]
            starts = offsets_of(np.array([len(tokens[word]) for word in sentence]))[:-1]
            for span, kept in overlapping_windows(len(ids), self._max_tokens):
                places = starts - span.start
                words = np.flatnonzero((kept.start <= places) & (places < kept.stop))
                positions = places[words] + len(self._tokenizer.start_ids)
                windows.append(self._window(ids[span], first + words, positions))
            first += len(sentence)
        return [window for window in windows if len(window.parts)]

    def outputs(self, model: Any, windows: Sequence[Window]) -> Any:
        rows = np.repeat(np.arange(len(windows)), [len(window.parts) for window in windows])
        positions = np.concatenate([np.asarray(window.positions) for window in windows])
        return super().outputs(model, windows)[rows.tolist(), positions.tolist()]

    def _adapt(self, tokenizer: Any) -> dict[str, Any]:
        """Every word was read with a space before it, so a sentence's first must be too."""
        if not hasattr(tokenizer.pre_tokenizer, "add_prefix_space"):
            return {}
        tokenizer.pre_tokenizer.add_prefix_space = True
        if hasattr(tokenizer.post_processor, "add_prefix_space"):  # It corrects the offsets.
            tokenizer.post_processor.add_prefix_space = True
        return {"add_prefix_space": True}


class ImageInputs(Inputs):
    """An image, resized and cropped as the model's own processor says."""

    auto_class = "AutoModelForImageClassification"
    pipeline = "image-classification"
    file = files.PREPROCESSOR

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._processor = runtime.load_image_processor(folder)

    @staticmethod
    def can_read(item: Any) -> bool:
        try:
            item.open(MODEL_SIZE)
        except ImageError:
            return False
        return True

    def windows(self, items: Items) -> list[Window]:
        return [Window(image, 0, np.array([at])) for at, image in enumerate(items)]

    def outputs(self, model: Any, windows: Sequence[Window]) -> Any:
        images = [window.content.open(MODEL_SIZE) for window in windows]
        return model(**self._processor(images, return_tensors="pt").to(model.device)).logits

    def save(self, folder: Path) -> None:
        self._processor.save_pretrained(folder)


INPUTS: dict[str, type[Inputs]] = {"text": TextInputs, "words": WordInputs, "image": ImageInputs}
"""By what an item holds."""
