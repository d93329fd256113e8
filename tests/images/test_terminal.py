"""Images on the screen: in cells, and by the protocols, read back as a terminal would."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.terminal import Terminal
from labelworth_tui import graphics
from labelworth_tui.graphics import Graphics
from tests.images.samples import picture, write_folder
from tests.tui.conftest import comes_true


def from_sixels(text):
    width, height, body = re.fullmatch(r'\x1bP0;1q"1;1;(\d+);(\d+)(.*)\x1b\\', text).groups()
    pixels, palette, x, y = np.full((int(height), int(width), 3), np.nan), {}, 0, 0
    for number, rgb, count, sixel, move in re.findall(
        r"#(\d+)(?:;2;([\d;]+))?|(?:!(\d+))?([?-~])|([-$])", body
    ):
        if rgb:
            palette[number] = [2.55 * int(part) for part in rgb.split(";")]
        elif number:
            colour = palette[number]
        elif move:
            x, y = 0, y + 6 * (move == "-")
        else:
            for bit in (bit for bit in range(6) if (ord(sixel) - 63) >> bit & 1):
                pixels[y + bit, x : x + int(count or 1)] = colour
            x += int(count or 1)
    return pixels


def from_kitty(text):
    chunks = re.findall(r"\x1b_G([^;\x1b]*m=([01]));([^\x1b]*)\x1b\\", text)
    assert [more for _, more, _ in chunks] == ["1"] * (len(chunks) - 1) + ["0"]
    assert max(len(data) for *_, data in chunks) <= 4096
    return Image.open(io.BytesIO(base64.b64decode("".join(data for *_, data in chunks))))


def test_both_protocols_carry_the_image():
    image = picture(size=(120, 90))
    assert np.abs(from_sixels(graphics.sixels(image)) - np.asarray(image)).mean() < 6
    assert from_kitty(graphics.kitty(image, 10, 5)).tobytes() == image.tobytes()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("\x1b_Gi=7683;OK\x1b\\\x1b[6;18;9t\x1b[?62;4c", Graphics("kitty", (9, 18))),
        ("\x1b[6;13;6t\x1b[?63;1;2;4;6c", Graphics("sixel", (6, 13))),
        ("\x1b[?63;4c", Graphics("blocks")),
        ("\x1b[6;13;6t\x1b[?4;6c", Graphics("blocks", (6, 13))),
        ("", Graphics("blocks")),
    ],
)
def test_what_a_terminal_s_reply_means(reply, expected):
    assert Graphics.from_reply(reply) == expected


@pytest.fixture
def folder(run):
    write_folder("photos", 2, by_class=False)
    run("init", "p", "photos", "--labels", "red,blue", "--audit", 0)
    return Path("p")


async def test_the_item_is_drawn_in_half_blocks_and_opens_in_a_viewer(
    folder, annotate, monkeypatch
):
    opened = []
    monkeypatch.setattr(graphics, "open_in_viewer", lambda path: opened.append(path) or True)
    async with annotate(folder) as screen:
        for _ in range(3):
            await screen.see("▀▀▀")
            cell = next(part for strip in screen.strips for part in strip if "▀" in part.text)
            seen = "red" if cell.style.color.triplet.red > 130 else "blue"
            assert seen == ["red", "blue"][int(screen.item.text[0]) % 2]
            await screen.press(seen[0])
        await screen.press("ctrl+x")
        assert Image.open(opened[0]).size == (48, 32)
        await screen.press("escape")
        assert "▀" not in screen.text
    assert not opened[0].exists()


async def test_no_answer_is_taken_for_an_image_that_cannot_be_shown(folder, annotate):
    Path("photos").rename("away")
    async with annotate(folder) as screen:
        await screen.see("is missing")
        await screen.press("r")
        assert screen.workbench.progress().labelled == 0
        Path("away").rename("photos")
        await screen.press("r")
        await screen.see("▀▀▀")
        await screen.press("r")
        assert screen.workbench.progress().labelled == 1


def test_the_demo_asks_the_terminal_and_takes_its_image_away_under_a_dialog():
    with Terminal("demo", "images") as terminal:
        terminal.wait_for("a=q")
        terminal.send("\x1b_Gi=7683;OK\x1b\\\x1b[?62c")
        terminal.wait_for("a=T.*m=0;.*\x1b8")
        assert from_kitty(terminal.raw[: terminal.raw.index("\x1b8")]).size == (480, 360)
        terminal.send("?")
        terminal.wait_for("its full size", "a=d")
        assert "a=T" not in terminal.raw


async def test_a_page_is_a_grid_that_is_saved_once_every_kept_photo_was_shown(run, annotate, saved):
    write_folder("photos", 6, by_class=False)
    run("init", "p", "photos", "--labels", "red,blue", "--audit", 0)
    async with annotate(Path("p"), size=(100, 30)) as screen:
        await screen.press("f3", "ctrl+b")
        await screen.see("12 of 12 items")
        items, card = screen.item.items, screen.work.card
        assert await comes_true(screen.pilot, lambda: len(card._images) == 12)
        await screen.press(*"red", "enter")
        x, y = screen.place("b ✓")
        cell = next(iter(screen.strips[y + 1].crop(x, x + 1)))
        assert (cell.style.color.triplet.red > 130) == (int(items[1].text[0]) % 2 == 0)
        await screen.pilot.click(offset=(x + 2, y + 2))
        await screen.see("b ✗")
        await screen.press("enter")
        assert saved("p") == {} and "l ✓" in screen.text
        await screen.press("enter")
        assert saved("p") == {each.id: "red" for each in items if each is not items[1]}
