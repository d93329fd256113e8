"""Showing an image in a terminal: by kitty's graphics protocol, as sixels, or in half blocks.

The protocols are described at sw.kovidgoyal.net/kitty/graphics-protocol, and in chapter 14 of the
VT330/VT340 Programmer Reference Manual, volume 2.
"""

from __future__ import annotations

import io
import os
import re
import select
import subprocess
import sys
import time
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from labelworth.errors import InputError, listing

PROTOCOLS = ("kitty", "sixel", "blocks")
_VARIABLE = "LABELWORTH_GRAPHICS"
_KITTY_ID = 7683
_KITTY_CHUNK = 4096
_MAX_SIXELS = 1000
"""The longest side that xterm draws."""
_QUERY = f"\x1b_Gi={_KITTY_ID},s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\\x1b[16t\x1b[c"
"""Whether kitty's protocol is known, a cell's size, and the device attributes. Every terminal
answers the last, so nothing more is to come after that."""
_ATTRIBUTES = re.compile(r"\x1b\[\?([\d;]*)c")
_QUERY_SECONDS = 3
_SHADES = " ░▒▓█"


@dataclass(frozen=True)
class Graphics:
    """What a terminal can draw."""

    protocol: str = "blocks"
    cell: tuple[int, int] = (10, 20)
    """A character's width and height in pixels."""

    @classmethod
    def detect(cls) -> Graphics:
        """Ask the terminal. Call it before Textual begins to read the keys."""
        stated = os.environ.get(_VARIABLE)
        if stated and stated not in PROTOCOLS:
            raise InputError(f"{_VARIABLE} must be one of {listing(PROTOCOLS)}, not {stated!r}")
        if stated == "blocks":
            return cls()
        found = cls.from_reply(_ask_terminal())
        return cls(stated or found.protocol, found.cell)

    @classmethod
    def from_reply(cls, reply: str) -> Graphics:
        """What a terminal's answers to the query mean. Sixels need the size of a cell."""
        size = re.search(r"\x1b\[6;([1-9]\d*);([1-9]\d*)t", reply)
        cell = (int(size[2]), int(size[1])) if size else cls.cell
        if f"i={_KITTY_ID};OK" in reply:
            return cls("kitty", cell)
        attributes = _ATTRIBUTES.search(reply)
        has_sixels = size and attributes and "4" in attributes[1].split(";")[1:]
        return cls("sixel" if has_sixels else "blocks", cell)

    def fit(self, image: Image.Image, columns: int, rows: int) -> tuple[int, int]:
        """The most of those columns and rows that the image fills in its own proportions."""
        across, down = image.width / self.cell[0], image.height / self.cell[1]
        scale = min(columns / across, rows / down)
        if self.protocol == "sixel":
            scale = min(scale, _MAX_SIXELS / max(image.size))
        return max(round(across * scale), 1), max(round(down * scale), 1)

    def sequence(self, image: Image.Image, columns: int, rows: int, position: int = 0) -> str:
        """What draws the image over that many cells from the cursor; nothing, for half blocks."""
        if self.protocol == "kitty":
            return kitty(image, columns, rows, position)
        if self.protocol == "blocks":
            return ""
        width, height = (
            min(n * size, _MAX_SIXELS) for n, size in zip((columns, rows), self.cell, strict=True)
        )
        return sixels(image.resize((width, max(height - height % 6, 6)), Image.Resampling.BICUBIC))


def _ask_terminal() -> str:
    if sys.platform == "win32" or not (os.isatty(0) and os.isatty(2)):
        return ""
    import termios
    import tty

    usual, reply, deadline = termios.tcgetattr(0), "", time.monotonic() + _QUERY_SECONDS
    try:
        tty.setcbreak(0)
        os.write(2, f"{_QUERY}\r\x1b[K".encode())  # Some terminals print what they do not know.
        while not _ATTRIBUTES.search(reply):
            ready = select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]
            if not (more := os.read(0, 1024) if ready else b""):
                break
            reply += more.decode("latin-1")
    finally:
        termios.tcsetattr(0, termios.TCSANOW, usual)
    # Some terminals tell their size in pixels only to the operating system.
    import fcntl
    import struct

    rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(2, termios.TIOCGWINSZ, bytes(8)))
    return reply + (f"\x1b[6;{height // rows};{width // columns}t" if rows and columns else "")


def kitty_erase(position: int) -> str:
    """What removes the image that `kitty` drew for that position."""
    return f"\x1b_Ga=d,d=I,i={_KITTY_ID + position},q=2\x1b\\"


def kitty(image: Image.Image, columns: int, rows: int, position: int = 0) -> str:
    """A PNG, which the terminal scales. It neither moves the cursor nor answers.

    Images that are on the screen together each need their own `position`.
    """
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    data = b64encode(buffer.getvalue()).decode()
    first = f"a=T,f=100,i={_KITTY_ID + position},c={columns},r={rows},C=1,"
    return "".join(
        f"\x1b_G{first * (at == 0)}q=2,m={int(at + _KITTY_CHUNK < len(data))};"
        f"{data[at : at + _KITTY_CHUNK]}\x1b\\"
        for at in range(0, len(data), _KITTY_CHUNK)
    )


def sixels(image: Image.Image) -> str:
    """The image in up to 256 colours. Each band of six rows is painted once for each colour."""
    import numpy as np

    reduced = image.quantize(256, Image.Quantize.FASTOCTREE)
    percents = np.rint(np.reshape(reduced.getpalette() or [], (-1, 3)) / 2.55).astype(int).tolist()
    palette = "".join(f"#{at};2;{r};{g};{b}" for at, (r, g, b) in enumerate(percents))
    pixels, across, bands = np.asarray(reduced), np.arange(image.width), []
    for top in range(0, image.height, 6):
        bits = np.zeros((256, image.width), dtype=np.uint8)
        for shift, row in enumerate(pixels[top : top + 6]):
            bits[row, across] |= 1 << shift
        colours = np.flatnonzero(bits.any(axis=1))
        passes = ((bits[colour] + ord("?")).tobytes().decode().rstrip("?") for colour in colours)
        bands.append("$".join(f"#{at}{text}" for at, text in zip(colours, passes, strict=True)))
    body = re.sub(r"\?{4,}|~{4,}", lambda run: f"!{len(run[0])}{run[0][0]}", "-".join(bands))
    return f'\x1bP0;1q"1;1;{image.width};{image.height}{palette}{body}\x1b\\'


def half_blocks(image: Image.Image, columns: int, rows: int) -> list[list[Segment]]:
    """Two pixels in each cell: the upper is the character's colour, and the lower its ground."""
    data = image.resize((columns, 2 * rows), Image.Resampling.LANCZOS).tobytes()
    colours = [Color.from_rgb(*data[at : at + 3]) for at in range(0, len(data), 3)]
    return [
        [
            Segment("▀", Style.from_color(colours[at], colours[at + columns]))
            for at in range(2 * row * columns, (2 * row + 1) * columns)
        ]
        for row in range(rows)
    ]


def shades(image: Image.Image, columns: int, rows: int, dark: bool) -> list[list[Segment]]:
    """The image without any colour, for a dark or a light terminal."""
    data = image.convert("L").resize((columns, rows), Image.Resampling.LANCZOS).tobytes()
    text = "".join(_SHADES[(x if dark else 255 - x) * len(_SHADES) // 256] for x in data)
    return [[Segment(text[at : at + columns])] for at in range(0, len(text), columns)]


def open_in_viewer(path: Path) -> bool:
    """Hand a file to the desktop's viewer, and say whether there is a desktop."""
    if sys.platform == "win32":
        os.startfile(path)
        return True
    mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    if not (mac or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return False
    nothing = subprocess.DEVNULL
    command = ["open" if mac else "xdg-open", str(path)]
    try:
        subprocess.Popen(
            command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True
        )
    except OSError:
        return False
    return True
