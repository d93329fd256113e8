"""How the store refers to an image, and where it looks for the file."""

from __future__ import annotations

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from labelworth.formats.files import atomic_bytes
from labelworth.project.store.database import from_json, to_json
from labelworth.tasks.image_refs import ImageRef

IMAGE_FOLDER = "images"
"""In a project: the images that came from no file, and those that a backup included."""
FIRST_PATH = "json_extract(image, '$[2][0][0]')"
"""In SQL: the path from which an image was added, if any."""


def _own_copy(folder: Path, digest: str) -> str:
    return f"{folder}/{IMAGE_FOLDER}/{digest}"


def keep_copy(folder: Path, image: ImageRef) -> None:
    """Give the project in that folder its own copy."""
    data = image.read()
    (folder / IMAGE_FOLDER).mkdir(exist_ok=True)
    with atomic_bytes(_own_copy(folder, image.digest)) as file:
        file.write(data)


def to_cell(image: ImageRef, home: Path) -> str | None:
    """The value of the column `image`, for a project that lies in the resolved folder `home`."""
    thumbnail = b64encode(image.thumbnail).decode()
    return to_json([image.digest, thumbnail, image.places[:1], str(home)])


def from_cell(cell: str, name: str, home: Path) -> ImageRef:
    """The image, which may be where it was, or have moved with the project, or lie inside it."""
    digest, thumbnail, stored, then = from_json(cell)
    places = [(path, entry) for path, entry in stored]
    for path, entry in stored if then != str(home) else ():
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            places.append((os.path.normpath(home / os.path.relpath(path, then)), entry))
    places.append((_own_copy(home, digest), ""))
    return ImageRef(name, digest, b64decode(thumbnail), tuple(places))
