"""A project's images: showing one, and finding those whose files are missing or have changed."""

from __future__ import annotations

from collections import defaultdict

from labelworth.errors import InputError, listing
from labelworth.formats.records import Record
from labelworth.project.store import Store
from labelworth.tasks.image_refs import ImageError, ImageRef

SHOWN_SIZE = 1024
"""The longest side of an image on an annotator's screen, unless another is asked for."""
MAX_SHOWN_SIZE = 8192
REMEDY = "Put the files back or, if they have moved, give their new folder to `labelworth add`"


def shown_image(store: Store, index: int, size: int = SHOWN_SIZE) -> bytes:
    """An item's image as a JPEG, upright and with no side longer than `size`."""
    if (image := store.items.entry(index).record.image) is None:
        raise InputError("this project's items are not images")
    return image.jpeg(size)


def unreadable_images(store: Store) -> list[str]:
    """What is wrong with each image that is missing or has changed. It reads every file."""
    return list(filter(None, map(_problem, store.items.images())))


def _problem(image: ImageRef) -> str:
    try:
        image.read()
    except ImageError as error:
        return str(error)
    return ""


def missing_images(store: Store) -> list[str]:
    """The names of the images whose files have gone. No file is read."""
    return [image.name for image in store.items.displaced_images() if not image.exists()]


def missing_warning(names: list[str]) -> str:
    """What to say of those images, if there are any."""
    return f"Images are missing: {listing(names, 3)}. {REMEDY}." if names else ""


class Relinker:
    """Points the items whose files have gone at the same images in files that are being added."""

    def __init__(self, store: Store) -> None:
        self._items, self.count = store.items, 0
        self._known: dict[str, list[tuple[int, ImageRef]]] = defaultdict(list)
        for index, image in enumerate(store.items.images()):
            self._known[image.digest].append((index, image))

    def __call__(self, record: Record) -> bool:
        """Whether this record's image was missing or had changed. Call it within a write."""
        if record.image is None:
            return False
        known = self._known.pop(record.image.digest, ())
        lost = [index for index, image in known if _problem(image)]
        for index in lost:
            self._items.move_image(index, record.image)
        self.count += len(lost)
        return bool(lost)
