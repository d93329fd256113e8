"""Encoding photos beside PyTorch on one core, and a project of many photos.

    python -m benchmarks.speed_images [--photos N] [--torch PYTHON]

`--torch` names an interpreter that has torch, transformers and Pillow. Without it that part is left
out. The large project's photos are crops of real ones. Encoding them all would take most of an
hour, so its cache is filled with their originals' vectors plus noise.
"""

from __future__ import annotations

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import labelworth as lw
from benchmarks.savings_images import read
from benchmarks.terminal import Terminal
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.encoders.resolve import resolve_encoder
from labelworth.tasks import make_task

TASK = make_task("image", ["a", "b"])
TIMED = 48

_TORCH = """
import json, sys, time, zipfile
import numpy as np, torch, transformers
from PIL import Image
torch.set_num_threads(1)
archive, found = zipfile.ZipFile(sys.argv[2]), {}
for kind in ("float32", "bfloat16"):
    model = transformers.AutoModel.from_pretrained(sys.argv[1]).to(getattr(torch, kind)).eval()
    def encode(names):
        pixels = np.stack([np.asarray(Image.open(archive.open(name))) for name in names]) / 255
        pixels = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        with torch.inference_mode():
            return model(pixels.permute(0, 3, 1, 2).to(model.dtype)).pooler_output.tolist()
    names, times = archive.namelist(), []
    encode(names[:1])
    for batch in (1, 8) if kind == "bfloat16" else (8,):
        began = time.process_time()
        vectors = [v for at in range(0, len(names), batch) for v in encode(names[at : at + batch])]
        times.append(time.process_time() - began)
    found["PyTorch, " + kind] = min(times), vectors
print(json.dumps(found))
"""


def beside_pytorch(python: str, encoder: PretrainedEncoder, folder: Path) -> None:
    images = read("grocery").items[::60][:TIMED]
    with zipfile.ZipFile(folder / "timed.zip", "w") as archive:
        for image in images:
            archive.writestr(image.digest, image.read())
    command = [python, "-c", _TORCH, str(encoder.download()), str(folder / "timed.zip")]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for title, quantised in (("ours, float32", False), ("ours, int8 (the default)", True)):
        ours = PretrainedEncoder(replace(encoder.spec, quantised=quantised))
        ours.encode(images[:1])
        began, vectors = time.process_time(), ours.encode(images)
        found[title] = time.process_time() - began, vectors
    exact = np.array(found["PyTorch, float32"][1])
    print(
        "| Runtime | Photos a second | Cosine with the first, mean | Lowest |\n"
        + "| --- " * 4
        + "|"
    )
    for title, (seconds, vectors) in found.items():
        one, other = (np.array(x) - exact.mean(axis=0) for x in (vectors, exact))
        cosines = (one * other).sum(1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)
        print(f"| {title} | {TIMED / seconds:.1f} | {cosines.mean():.4f} | {cosines.min():.4f} |")
    print()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(p.cpu_times()[:2]) for p in (process, *process.children(recursive=True)))


def session(project: Path, answers: int) -> str:
    """The time to the first photo and the first ranking, and its processes' most memory."""
    began, peak = time.monotonic(), 0
    with Terminal("annotate", project, size=(100, 30)) as terminal:
        terminal.wait_for("\\A[^\r]*\r")
        terminal.send("\x1b[?62c")  # A terminal that has only characters.
        terminal.wait_for("▀▀▀", seconds=600)
        first, process = time.monotonic() - began, psutil.Process(terminal.process.pid)
        cpu = cpu_seconds(process)
        while not (project / "cache" / "queue").exists():
            terminal.read(0.05)
        ranked = cpu_seconds(process)
        while answers:
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(each.memory_info().rss for each in family))
            terminal.read(0.05)
            if "▀" in terminal.raw and time.monotonic() - began > 2:
                began, answers = time.monotonic(), answers - 1
                terminal.send("cgmpt"[answers % 5])
        terminal.send("\x11")
        while terminal.read(1):
            pass
    return f"{first:.1f} | {cpu:.1f} | {ranked:.1f} | {peak / 1e9:.2f}"


def large_project(count: int, encoder: PretrainedEncoder, folder: Path) -> None:
    originals = read("trashnet").items
    with zipfile.ZipFile(folder / "photos.zip", "w") as archive:
        for at, original in enumerate(originals):
            image = original.open()
            for number in range(at, count, len(originals)):
                x, y = divmod(number // len(originals), 8)
                image.crop((4 * x, 4 * y, 4 * x + 160, 4 * y + 160)).save(
                    data := io.BytesIO(), "JPEG"
                )
                archive.writestr(f"{number}.jpg", data.getvalue())
    command = [
        sys.executable,
        "-m",
        "labelworth",
        "init",
        str(folder / "p"),
        str(folder / "photos.zip"),
    ]
    began = time.monotonic()
    subprocess.run(
        [*command, "--labels", "cardboard,glass,metal,paper,trash"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    print(f"`init` read {count:,} photos in {time.monotonic() - began:.0f} seconds.\n")
    print(
        "| `annotate` | Seconds to the first photo | CPU seconds | To the first ranking "
        "| Most memory, GB |\n" + "| --- " * 5 + "|"
    )
    print(f"| Nothing encoded | {session(folder / 'p', 12)} |", flush=True)
    with lw.open(folder / "p") as project:
        images, real = project.store.items.images(), encoder.encode(originals)
    own = PretrainedEncoder(encoder.spec, folder / "p" / "cache")
    vectors = real[[int(Path(image.name).stem) % len(real) for image in images]]
    _fill_cache(own, images, vectors)
    (folder / "p" / "cache" / "queue").unlink(missing_ok=True)
    print(f"| All encoded, nothing ranked | {session(folder / 'p', 12)} |")


def trained_learner(count: int, encoder: PretrainedEncoder, folder: Path) -> None:
    """The peak memory of this process once a learner has all the vectors, and 100 labels."""
    data, rng = read("trashnet"), np.random.default_rng(0)
    real, rows = encoder.encode(data.items), np.arange(count) % len(data.items)
    originals, gold = data.items, data.truth
    images = [
        replace(originals[at], digest=f"{n:032x}", thumbnail=rng.bytes(768))
        for n, at in enumerate(rows)
    ]
    own = PretrainedEncoder(encoder.spec, folder / "library")
    _fill_cache(own, images, real[rows])
    began, learner = time.process_time(), lw.Learner(images, "image", data.labels, embeddings=own)
    for _ in range(4):
        learner.teach_all({query.index: gold[rows[query.index]] for query in learner.query(25)})
    learner.predict()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"A trained learner: {peak:.2f} GB, {time.process_time() - began:.0f} CPU seconds.")


def _fill_cache(encoder: PretrainedEncoder, images: list[Any], vectors: Any) -> None:
    noise = np.random.default_rng(0).standard_normal(vectors.shape, dtype=np.float32)
    rows = map(np.ndarray.tobytes, vectors + 0.5 * vectors.std(axis=0) * noise)
    assert encoder.cache is not None
    encoder.cache.write(dict(zip(encoder.keys(images), rows, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--photos", type=int, default=50_000)
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--no-project", action="store_true", help="leave out init and annotate")
    arguments = parser.parse_args()
    default = resolve_encoder("auto", TASK, read("trashnet").items)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.photos:
            trained_learner(arguments.photos, default, Path(scratch))
        if arguments.torch:
            beside_pytorch(arguments.torch, default, Path(scratch))
        if arguments.photos and not arguments.no_project:
            large_project(arguments.photos, default, Path(scratch))
