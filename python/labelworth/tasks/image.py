"""Image classification: an item is an image, and its label is one class."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from labelworth.arrays import IntArray
from labelworth.errors import InputError
from labelworth.pay import TimeModel
from labelworth.tasks.base import Task, digests
from labelworth.tasks.image_copies import reencoded_groups
from labelworth.tasks.image_refs import ImageRef
from labelworth.tasks.item_types import ImageItem


class Image(Task):
    """One class for each image, which is given as a path, as a file's bytes or as Pillow's."""

    name = "image"
    item_type = ImageItem()
    default_model = "gaussian"
    may_be_reencoded = True
    # A guess, until an annotator's own times replace it.
    default_time = TimeModel(per_item=3.0, per_correction=1.5)

    def check(self, items: Any) -> list[ImageRef]:
        single = isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable)
        if single or getattr(items, "ndim", 1) != 1:
            raise InputError(
                "images must be a list or a column of paths, bytes or PIL images, not a "
                f"{type(items).__name__}; for a folder, give sorted(Path(folder).glob('*.jpg'))"
            )
        return [_reference(item, f"item {position}") for position, item in enumerate(items)]

    def to_keep(self, given: Any, checked: list[ImageRef]) -> list[ImageRef]:
        return checked  # Checking a file decodes it.

    def paid_words(self, items: list[ImageRef]) -> None:
        return None

    def content_hashes(self, items: list[ImageRef]) -> IntArray:
        return digests(item.digest.encode() for item in items)

    def reencoded(self, items: list[ImageRef]) -> list[list[int]]:
        return reencoded_groups(items)


def _reference(item: Any, place: str) -> ImageRef:
    if isinstance(item, ImageRef):
        return item
    if isinstance(item, (str, os.PathLike)):
        return ImageRef.of_file(Path(item).expanduser())
    if isinstance(item, (bytes, bytearray, memoryview)):
        return ImageRef.of_bytes(bytes(item), place)
    import PIL.Image

    if isinstance(item, PIL.Image.Image):
        return ImageRef.of_pillow(item, place)
    advice = "; PIL.Image.fromarray makes one of an array" if hasattr(item, "ndim") else ""
    raise InputError(f"{place} must be a path, bytes or a PIL image, not {item!r:.60}{advice}")
