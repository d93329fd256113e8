"""Models of every kind in each version of the format, with what they predicted when saved.

After raising `archive.VERSION`, add its fixture with `python -m tests.saved.formats`. The older
fixtures stand for files in people's hands, so they are never made again.
"""

import base64
import json
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
from scipy import sparse

import labelworth as lw
from labelworth.models import Parzen
from labelworth.saved.archive import VERSION
from tests.kinds.samples import EVERY_KIND, Kind

FIXTURES = Path(__file__).parent / "fixtures"


def vectors(items):
    """A stand-in for an encoder, which gives the same numbers everywhere."""
    units = [unit for item in items for unit in ([item] if isinstance(item, str) else item)]

    def of(word):
        return np.sin(zlib.crc32(word.encode()) % 1000 * np.arange(1, 7))

    return np.array([sum(map(of, unit.split())) for unit in units])


def pixels(images):
    """A stand-in for an encoder of images."""
    return np.array([np.asarray(image.open().resize((2, 2))).ravel() / 255 for image in images])


def encoder_for(name):
    """What the model of that name was saved with."""
    return (pixels if name.startswith("image") else vectors) if "encoded" in name else None


def learners():
    for task, answer in EVERY_KIND:
        yield f"{task}-{answer}", Kind(task, answer).learner(15, embeddings="none")[0]
    text, described = Kind("text", "one"), {"spam": "claim a prize", "ham": "lunch with mum"}
    yield "text-encoded", text.learner(15, embeddings=vectors, descriptions=described)[0]
    yield "spans-encoded", Kind("spans", "one").learner(15, embeddings=vectors)[0]
    yield "image-encoded", Kind("image", "one").learner(15, embeddings=pixels)[0]
    yield "text-parzen", text.learner(15, model=Parzen())[0]
    rows = sparse.csr_array(np.eye(3)[np.arange(12) % 3] * np.arange(1, 13)[:, None])
    learner = lw.Learner(rows, "table", [0, 1], model=Parzen(gamma=1))
    learner.teach(0, 1)
    yield "array-parzen", learner


def main():
    FIXTURES.mkdir(exist_ok=True)
    path, said = FIXTURES / f"format-{VERSION}.zip", {}
    with (
        zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as kept,
        tempfile.TemporaryDirectory() as scratch,
    ):
        for name, learner in learners():
            kind = Kind(learner.task.name, learner.task.answer)
            items = np.eye(3).tolist() if name == "array-parzen" else kind.data(6, seed=1)[0]
            learner.save_model(Path(scratch, name))
            kept.write(Path(scratch, name), name)
            model = lw.load_model(Path(scratch, name), encoder_for(name))
            probabilities = np.vstack(model.predict_proba(items)).tolist()
            decisions = model.predict(items)
            if kind.task == "image":
                items = [{"base64": base64.b64encode(image.read()).decode()} for image in items]
            said[name] = {"items": items, "decisions": decisions, "chances": probabilities}
        kept.writestr("predictions.json", json.dumps(said))


if __name__ == "__main__":
    main()
