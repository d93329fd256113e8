"""Simple drawings for `labelworth demo images`."""

from __future__ import annotations

import random
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw

_SIZE = (480, 360)
_SHAPES: dict[str, list[tuple[str, str, tuple[float, ...]]]] = {
    "boat": [
        ("polygon", "brown", (-10, -4, 10, -4, 7, 0, -7, 0)),
        ("rectangle", "black", (-0.3, -18, 0.3, -4)),
        ("polygon", "any", (1, -17, 9, -5, 1, -5)),
        ("polygon", "white", (-1, -15, -1, -5, -7, -5)),
    ],
    "car": [
        ("polygon", "any", (-11, -2, -11, -6, -7, -7, -4, -11, 4, -11, 7, -7, 11, -6, 11, -2)),
        ("polygon", "white", (-5.5, -7, -3.5, -10, 3.5, -10, 5.5, -7)),
        ("ellipse", "black", (-8.5, -4.5, -4, 0)),
        ("ellipse", "black", (4, -4.5, 8.5, 0)),
    ],
    "flower": [
        ("rectangle", "green", (-0.4, -11, 0.4, 0)),
        ("ellipse", "green", (0, -5, 5, -3)),
        ("ellipse", "any", (-6, -14, 6, -10)),
        ("ellipse", "any", (-2, -18, 2, -6)),
        ("ellipse", "gold", (-1.8, -13.8, 1.8, -10.2)),
    ],
    "house": [
        ("rectangle", "any", (-8, -10, 8, 0)),
        ("polygon", "brown", (-10, -10, 0, -17, 10, -10)),
        ("rectangle", "black", (-5, -7, -2, 0)),
        ("rectangle", "white", (1, -7, 5, -3)),
    ],
    "tree": [
        ("rectangle", "brown", (-1.2, -9, 1.2, 0)),
        ("ellipse", "green", (-8, -14, 2, -6)),
        ("ellipse", "green", (-2, -14, 8, -6)),
        ("ellipse", "green", (-5, -19, 5, -9)),
    ],
}
"""The parts of each thing: a way to draw, a colour, and points measured from where it stands."""
LABELS = list(_SHAPES)


def draw(label: str, rng: random.Random) -> Image.Image:
    """That thing in a landscape, at a random place and size and in random colours."""

    def colour(hue: int, spread: int, lightness: int) -> tuple[int, ...]:
        hue = (hue + rng.randint(-spread, spread)) % 360
        return ImageColor.getrgb(f"hsl({hue},60%,{lightness + rng.randint(-8, 8)}%)")

    (width, height), horizon = _SIZE, rng.randint(190, 270)
    image = Image.new("RGB", (2 * width, 2 * height), colour(200, 25, 75))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 2 * horizon, *image.size), colour(205 if label == "boat" else 80, 20, 50))
    pen.circle((2 * rng.randint(30, width - 30), 2 * rng.randint(30, 90)), 50, "khaki")
    x, y, scale = rng.randint(170, 310), rng.randint(290, 340), rng.uniform(9, 15)
    own = {"any": colour(0, 180, 50), "green": colour(125, 15, 28), "brown": colour(20, 10, 28)}
    for shape, name, points in _SHAPES[label]:
        placed = [2 * ((y if at % 2 else x) + scale * value) for at, value in enumerate(points)]
        getattr(pen, shape)(placed, own.get(name, name))
    return image.reduce(2)


def write_drawings(folder: Path, count: int = 150) -> None:
    """Fill a new folder with drawings, under names that say nothing."""
    folder.mkdir()
    rng = random.Random(0)
    for number in range(1, count + 1):
        draw(rng.choice(LABELS), rng).save(folder / f"drawing-{number}.jpg", quality=90)
