"""Small made-up projects whose true labels follow from their words."""

import atexit
import functools
import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from labelworth.formats.records import Record, SourceFile
from labelworth.project import create
from labelworth.tasks.image_refs import ImageRef
from labelworth.workbench.views import Assignment

HAM = ["lunch", "mum", "tonight", "meeting", "garden", "train", "homework", "sorry"]
SPAM = ["prize", "winner", "cash", "claim", "urgent", "bonus", "voucher", "jackpot"]
TAGS = {
    **dict.fromkeys(["the", "a", "some"], "DET"),
    **dict.fromkeys(["dog", "cat", "Ada", "Oslo", "ice", "cream", "river"], "NOUN"),
    **dict.fromkeys(["sees", "likes", "finds", "follows"], "VERB"),
}
ENTITIES = {"Ada": "B-PER", "Oslo": "B-LOC"}
LABELS = {
    "text": ["ham", "spam"],
    "table": ["ham", "spam"],
    "image": ["ham", "spam"],
    "tagging": ["DET", "NOUN", "VERB"],
    "spans": ["PER", "LOC"],
}
COSTS = {"ham": {"ham": 0, "spam": 5}, "spam": {"ham": 1, "spam": 0}}


class FakeTime:
    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        return self.seconds

    def passes(self, seconds):
        self.seconds += seconds


def truth(task, item):
    """The right label of a record or an assignment."""
    if task == "table":
        return "spam" if item.fields["x"] > 0 else "ham"
    if task in ("text", "image"):
        return "spam" if item.text.split()[0] in SPAM else "ham"
    return [TAGS[w] if task == "tagging" else ENTITIES.get(w, "O") for w in item.words]


@functools.cache
def image_folder():
    folder = Path(tempfile.mkdtemp(prefix="labelworth-images-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def drawn(name):
    """An image with a cell for each word: light if it is in the name, and the first lightest."""
    shades = dict(zip(name.split(), (250, 210, 170, 130), strict=False))
    cells = np.array([shades.get(word, 0) for word in HAM + SPAM], dtype=np.uint8)
    Image.fromarray(cells.reshape(4, 4).repeat(4, 0).repeat(4, 1)).save(image_folder() / name)
    with (image_folder() / name).open("ab") as file:
        file.write(name.encode())  # No image is a copy of another.
    return ImageRef.of_file(image_folder() / name, name=name)


def words_in(image):
    """The words whose cells are light in a PIL image that `drawn` made."""
    cells = np.asarray(image.convert("L").resize((4, 4), Image.Resampling.BOX)).ravel()
    return [word for word, cell in zip(HAM + SPAM, cells, strict=True) if cell > 65]


def copy_images(found, folder):
    """Put the images of any records that have one where a table in that folder names them."""
    for record in (record for record in found if record.image):
        (folder / record.text).write_bytes(record.image.read())


def records(task, count, labelled=0, seed=0):
    rng, seen = random.Random(seed), set()
    for number in range(count):
        name = f"i{seed}-{number}" if seed else f"i{number}"
        if task == "table":
            fields = {"x": rng.gauss(0, 1), "colour": rng.choice(["red", "blue", None])}
            record = Record(name, f"row {number}", fields=fields)
        elif task in ("text", "image"):
            record = Record(name, " ".join(rng.sample(rng.choice([HAM, SPAM]), 4)))
            record.text += f" n{number}" * (record.text in seen)  # No item is a copy of another.
            if task == "image":
                record.text += f" {name}.png"
                record.image = drawn(record.text)
        else:
            order = ["DET", "NOUN", "VERB", "DET", "NOUN"]
            for _ in range(20):
                words = [rng.choice([w for w in TAGS if TAGS[w] == tag]) for tag in order]
                if " ".join(words) not in seen:
                    break
            starts = [sum(len(word) + 1 for word in words[:at]) for at in range(5)]
            offsets = [(at, at + len(word)) for at, word in zip(starts, words, strict=True)]
            record = Record(name, " ".join(words), words, offsets)
        seen.add(record.text)
        if number < labelled:
            record.label = truth(task, record)
        yield record


def make_project(path, task="text", count=30, labelled=0, existing="trust", **settings):
    inputs = [(SourceFile("sample.jsonl", "jsonl"), records(task, count, labelled))]
    return create(path, {"task": task, "labels": LABELS[task], **settings}, inputs, existing)


def take(workbench):
    """The next assignment, or the reason why there is none, refreshing as a screen would."""
    for _ in range(3):
        found = workbench.next()
        if isinstance(found, Assignment) or found.reason != "preparing":
            return found
        workbench.refresh()
    raise AssertionError("the workbench is still preparing")


def label(workbench, count=1, time=None, seconds=0):
    """Answer that many items rightly, and return them."""
    done = []
    for _ in range(count):
        done.append(take(workbench))
        if time:
            time.passes(seconds)
        workbench.submit(truth(workbench.project.settings.task, done[-1]))
    return done


def edit(project, old, new):
    path = project.path / "project.toml"
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
