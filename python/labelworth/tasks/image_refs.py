"""An image as an item: where its bytes are, what identifies them, and how they are decoded."""

from __future__ import annotations

import hashlib
import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
"""As Pillow names them. No other decoder is ever given a file."""
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
MAX_PIXELS = 80_000_000
MAX_BYTES = 256 * 2**20
THUMBNAIL = 16
"""The side of the square of pixels that is kept of every image."""
MODEL_SIZE = 512
"""The longest side at which an encoder is given an image."""


class ImageError(InputError):
    """An image is missing, has changed, or cannot be decoded."""


@dataclass(frozen=True, slots=True, repr=False)
class ImageRef:
    """An image of a pool. Its pixels stay in their file until they are needed.

    A function given as `embeddings`, a strategy or a model of your own gets images in this form.

    Attributes:
        name: Its path as it was given, or its place in a list.
        digest: A hash of the file's bytes. Two references with the same digest are equal.
    """

    name: str = field(compare=False)
    digest: str
    thumbnail: bytes = field(compare=False)
    """`THUMBNAIL` by `THUMBNAIL` RGB pixels, for the built-in features and for near copies."""
    places: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Where to look for it, in order: a path, and if that is a zip file the entry's name."""
    data: bytes | None = field(default=None, compare=False)
    """The bytes of an image that is in no file."""

    def __repr__(self) -> str:
        return f"<image {self.digest}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Several times quicker than a dataclass's own, and a checkpoint's key pickles the pool.
        return ImageRef, (self.name, self.digest, self.thumbnail, self.places, self.data)

    @classmethod
    def of_file(cls, path: str | os.PathLike[str], entry: str = "", name: str = "") -> ImageRef:
        """The image in a file, or in one entry of a zip file. It is decoded once, as a check."""
        name, place = name or entry or os.fspath(path), (str(Path(path).resolve()), entry)
        with _reading(name):
            data = _bytes_at(*place)
        return replace(cls.of_bytes(data, name), places=(place,), data=None)

    @classmethod
    def of_bytes(cls, data: bytes, name: str) -> ImageRef:
        """The image that these bytes encode."""
        from PIL.Image import Resampling

        # A fixed filter, and a size far above the thumbnail's, so that resized copies agree.
        small = decode(data, name, 16 * THUMBNAIL).resize((THUMBNAIL,) * 2, Resampling.BILINEAR)
        return cls(name, _digest(data), small.tobytes(), data=data)

    @classmethod
    def of_pillow(cls, image: Image, name: str) -> ImageRef:
        """A copy of an image in memory."""
        with _decoding(name):
            data = _lossless(_upright_rgb(_checked(image, name).copy()))
        return cls.of_bytes(data, name)

    def read(self) -> bytes:
        """The bytes of its file.

        Returns:
            The file as it was when it was first read.

        Raises:
            InputError: If the file is missing, or has changed since it was first read.
        """
        if self.data is not None:
            return self.data
        problem = "is missing"
        for place in self.places:
            try:
                with _reading(self.name):
                    data = _bytes_at(*place)
            except ImageError:
                continue
            if _digest(data) == self.digest:
                return data
            problem = "has changed since it was added"
        raise ImageError(f"{self.name} {problem}")

    def open(self, size: int | None = None) -> Image:
        """The image as Pillow's, upright and in RGB.

        Args:
            size: If given, a larger image is reduced so that its longest side has this many pixels.

        Returns:
            A new `PIL.Image.Image`.
        """
        return decode(self.read(), self.name, size)

    def jpeg(self, size: int) -> bytes:
        """A copy to show. It holds none of the file's metadata, such as where a photo was taken."""
        self.open(size).save(buffer := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return buffer.getvalue()

    def exists(self) -> bool:
        """Whether there is a file in any of its places, without reading it."""
        return self.data is not None or any(Path(path).is_file() for path, _ in self.places)

    def detached(self) -> ImageRef:
        """A reference that holds all that an encoder sees, for a machine without the file."""
        try:
            return replace(self, places=(), data=_lossless(self.open(MODEL_SIZE)))
        except ImageError:
            return replace(self, places=())


def detached(items: list[Any]) -> list[Any]:
    """Items of any type, in a form that can be sent to another machine."""
    return [item.detached() if isinstance(item, ImageRef) else item for item in items]


def thumbnails(images: Sequence[ImageRef]) -> Any:
    """Bytes of shape (images, rows, columns, 3)."""
    import numpy as np

    pixels = np.frombuffer(b"".join(image.thumbnail for image in images), dtype=np.uint8)
    return pixels.reshape(len(images), THUMBNAIL, THUMBNAIL, 3)


def is_image_name(name: str) -> bool:
    """Whether a name ends as an image's does."""
    return name.strip().lower().endswith(SUFFIXES)


def decode(data: bytes, name: str, size: int | None = None) -> Image:
    """The upright RGB image in a file's bytes, with no side longer than `size`."""
    from PIL import Image

    if not data:
        raise ImageError(f"{name} is empty")
    with _decoding(name):
        image = _checked(Image.open(io.BytesIO(data), formats=FORMATS), name)
        if size is not None:
            image.draft(None, (size, size))  # A JPEG is then decoded at a fraction of its size.
        upright = _upright_rgb(image)
        if size is not None:
            upright.thumbnail((size, size), Image.Resampling.BICUBIC)
    return upright


def suffix_of(data: bytes) -> str:
    """The usual extension for a file with these bytes, which hold an image."""
    from PIL import Image

    kind = str(Image.open(io.BytesIO(data), formats=FORMATS).format).lower()
    return ".jpg" if kind in ("jpeg", "mpo") else f".{kind}"


def _checked(image: Image, name: str) -> Image:
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    # A camera's MPO file is a JPEG with a preview or a depth map attached.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        kind = "has several pages" if image.format == "TIFF" else "is animated"
        raise ImageError(f"{name} {kind}; save the one that is to be labelled as a still image")
    return image


def _too_large(name: str) -> ImageError:
    return ImageError(f"{name} unpacks to more than {MAX_PIXELS:,} pixels; reduce it")


def _upright_rgb(image: Image) -> Image:
    """The image turned as its EXIF data says, in eight bits of RGB, with no metadata."""
    from PIL import Image, ImageOps, ImageStat

    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
        # A light drawing would vanish on white.
        light = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > 230
        background = Image.new("RGBA", image.size, "dimgrey" if light else "white")
        image = Image.alpha_composite(background, image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info = {}
    return image


def _eight_bits(image: Image) -> Image:
    """Pillow would cut off all above 255. Instruments often fill only 12 bits of the 16."""
    import numpy as np
    from PIL import Image

    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    highest = float(values.max())
    white = next((top for top in (1, 255, 4095, 65535) if highest <= top), highest)
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))


def _lossless(image: Image) -> bytes:
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _bytes_at(path: str, entry: str) -> bytes:
    if not Path(path).is_file():  # Reading a pipe or a device might never end.
        raise FileNotFoundError
    archive = open_zip(path) if entry else None
    if (archive.getinfo(entry).file_size if archive else Path(path).stat().st_size) > MAX_BYTES:
        raise OverflowError
    if archive is None:
        return Path(path).read_bytes()
    with archive.open(entry) as stream:
        return stream.read(MAX_BYTES)


def open_zip(path: str | os.PathLike[str]) -> zipfile.ZipFile:
    """A zip file that stays open, since its list of entries is slow to read."""
    stat = Path(path).stat()
    return _open_zip(os.fspath(path), (stat.st_mtime_ns, stat.st_size, os.getpid()))


@lru_cache(maxsize=4)
def _open_zip(path: str, version: tuple[int, ...]) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, KeyError):
        raise ImageError(f"{name} is missing") from None
    except OverflowError:
        raise ImageError(f"{name} has more than {MAX_BYTES // 2**20} MiB; reduce it") from None
    except Exception as error:  # Each of zip's compressions has errors of its own.
        reason = getattr(error, "strerror", None) or str(error)
        reason = "it needs a password" if "password" in reason else reason
        raise ImageError(f"{name} cannot be read ({reason:.80})") from None


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        yield
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except UnidentifiedImageError:
        raise ImageError(f"{name} is not a JPEG, PNG, WebP, TIFF, BMP or GIF image") from None
    except Exception as error:  # Pillow's decoders raise errors of many kinds.
        raise ImageError(f"{name} is damaged or truncated ({error!s:.80})") from None
