"""Files that hold the same picture, resized or saved again, and so need one label.

Thumbnails only propose them, since two pictures may differ in a detail that decides their class.
The files must then agree in every small patch. They must also differ in size or compression, or
else be equal in every pixel: a fixed camera's frames are as alike as copies, but are saved alike.
"""

from __future__ import annotations

import io
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from labelworth.arrays import IntArray
from labelworth.tasks.image_refs import FORMATS, MODEL_SIZE, ImageError, ImageRef, thumbnails

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_COPIES = 8
"""More files that look alike are taken for a series of one scene."""
THUMBNAIL_TOLERANCE = 24
COLOUR_TOLERANCE = 2.5
PATCH_TOLERANCE = 16
"""In levels of 255: by how much a thumbnail's pixel, the mean colour and a patch may differ."""
PATCH_SHARE = 0.4
"""Nor may a patch differ by more than this share of the deviation of the picture's brightness."""
_BRIGHTNESS = np.array([0.299, 0.587, 0.114])
_BANDS, _BITS = 8, 24
_PATCH = 3
"""The side of a patch, in pixels of the smaller picture."""


def reencoded_groups(images: Sequence[ImageRef]) -> list[list[int]]:
    """Groups of positions, in order, whose different files hold one picture."""
    groups = [group for group in _alike(images) if len(group) <= MOST_COPIES]
    return [group for group in groups if _one_picture([images[at] for at in group])]


def _alike(images: Sequence[ImageRef]) -> list[list[int]]:
    """The connected groups of close thumbnails, found by hashing with random hyperplanes."""
    pixels = thumbnails(images).reshape(len(images), -1)
    planes = np.random.default_rng(0).standard_normal((pixels.shape[1], _BANDS * _BITS), np.float32)
    planes -= planes.mean(axis=0)
    signs = np.vstack(
        [part @ planes > 0 for part in np.array_split(pixels, len(pixels) // 2000 + 1)]
    )
    groups: dict[int, list[int]] = {}
    for keys in np.packbits(signs, axis=1).reshape(len(images), _BANDS, -1).transpose(1, 0, 2):
        for first, second in _close_pairs(pixels, keys @ 256 ** np.arange(_BITS // 8)):
            larger, smaller = sorted(
                (groups.setdefault(at, [at]) for at in (first, second)), key=len, reverse=True
            )
            if larger is not smaller:
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
    return sorted(map(sorted, {id(group): group for group in groups.values()}.values()))


def _close_pairs(pixels: Any, keys: IntArray) -> list[list[int]]:
    """Pairs with one key and close thumbnails. Each is compared with only a few that follow."""
    order, found = np.argsort(keys, kind="stable"), []
    for shift in (1, 2, 3):
        pairs = np.column_stack([order[:-shift], order[shift:]])
        pairs = pairs[keys[pairs[:, 0]] == keys[pairs[:, 1]]]
        first, second = pixels[pairs[:, 0]], pixels[pairs[:, 1]]
        gaps = (np.maximum(first, second) - np.minimum(first, second)).max(axis=1)
        found += pairs[gaps <= THUMBNAIL_TOLERANCE].tolist()
    return found


def _one_picture(images: list[ImageRef]) -> bool:
    try:
        pairs = list(combinations([(image, _encoding(image)) for image in images], 2))
        # The pairs that are saved alike come first, since they settle most groups.
        return all(
            np.array_equal(np.asarray(first.open()), np.asarray(second.open()))
            for (first, own), (second, other) in pairs
            if own == other
        ) and all(_agree(*pair) for pair in combinations([x.open(MODEL_SIZE) for x in images], 2))
    except ImageError:
        return False


def _encoding(image: ImageRef) -> Hashable:
    """The format, the size and a JPEG's quantisation tables."""
    from PIL import Image

    header = Image.open(io.BytesIO(image.read()), formats=FORMATS)
    return header.format, header.size, repr(getattr(header, "quantization", None))


def _agree(first: Image, second: Image) -> bool:
    """Whether two pictures agree in shape, in mean colour and in the brightness of every patch."""
    from PIL.Image import Resampling

    small, large = sorted((first, second), key=lambda image: image.width)
    if abs(small.width * large.height - small.height * large.width) > 1.5 * max(large.size):
        return False
    size = max(small.width // _PATCH, 1), max(small.height // _PATCH, 1)
    own, other = (
        np.asarray(image.resize(size, Resampling.BILINEAR), np.float32) for image in (small, large)
    )
    gaps = (own - other) @ _BRIGHTNESS
    return bool(
        np.abs((own - other).mean(axis=(0, 1))).max() <= COLOUR_TOLERANCE
        and np.abs(gaps).max() <= min(PATCH_TOLERANCE, PATCH_SHARE * (own @ _BRIGHTNESS).std())
    )
