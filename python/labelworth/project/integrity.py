"""`labelworth check`: verifying a project against its log, and repairing what derives from it."""

from __future__ import annotations

import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import tomlkit

from labelworth.errors import ConflictError, InputError, LabelworthError, listing
from labelworth.formats.files import write_texts
from labelworth.project.annotator_names import ANONYMOUS
from labelworth.project.auto_labelling import make_machine
from labelworth.project.config import (
    ProjectConfig,
    check_project_settings,
    open_store,
)
from labelworth.project.encoder import check_project
from labelworth.project.images import REMEDY, unreadable_images
from labelworth.project.input_files import InputFiles
from labelworth.project.settings.model import SETTINGS_FILE, parse_settings
from labelworth.project.store import Event
from labelworth.text.figures import money


def check(folder: Path) -> list[str]:
    """Every problem found, each with what to do about it. Nothing is changed."""
    with closing(open_store(folder)) as store:
        found = store.problems()
    problems = [f"{damage}; restore a backup" for damage in found.damage]
    if found.inconsistent:
        problems.append(
            f"the {' and '.join(found.inconsistent)} do not match the log; "
            f"`labelworth check {folder} --repair` rebuilds them"
        )
    return problems if found.damage else problems + list(_settings_problems(folder))


def _settings_problems(folder: Path) -> Iterator[str]:
    try:
        config = ProjectConfig(open_store(folder))
    except LabelworthError as error:
        yield str(error)
        return
    with closing(config.store):
        settings = config.settings
        if lost := sorted({name for _, names in _unknown_names(config) for name in names}):
            former = config.label_history.moves(config.label_history.version)
            remedy = "put them back"
            if any(name in former for name in lost):
                remedy = (
                    f"`labelworth check {folder} --repair` applies the changes that they missed"
                )
            yield f"items are labelled {listing(lost)}, which {SETTINGS_FILE} lacks; {remedy}"
        if settings.guidelines and not (folder / settings.guidelines).is_file():
            yield f"the guidelines {folder / settings.guidelines} are missing; fix the setting"
        if unreadable := unreadable_images(config.store):
            yield from unreadable[:-1]
            yield f"{unreadable[-1]}. {REMEDY}"
        try:
            for name in (name for name, table in settings.sources.items() if table.machine):
                make_machine(config, name)
            InputFiles(config).test_set()
            if settings.targets:
                InputFiles(config).read_targets(settings.targets)
            check_project(config)
        except (LabelworthError, OSError) as error:
            yield str(error)


def _unknown_names(config: ProjectConfig) -> Iterator[tuple[int, set[str]]]:
    """The items with a label or any answer, exact or noisy, that names no present label."""
    label_type, known = config.task.label_type, set(config.settings.classes)
    if not known:
        return
    answered = {event.item for event in config.store.log.events() if event.item is not None}
    answered.update(config.store.items.with_noisy_file_labels())
    used: dict[int, list[Any]] = {item: [label] for item, label in config.store.states.labels()}
    for item in answered:
        state = config.store.log.state(item)
        others = (answer.label for answer in (*state.noisy.values(), *state.file_answers))
        used[item] = [state.label, *state.answers.values(), *others]
    for item, labels in used.items():
        names = {name for label in labels if label is not None for name in label_type.names(label)}
        if unknown := names - known:
            yield item, set(map(label_type.type_of, unknown))


def _apply_missed_changes(config: ProjectConfig) -> int:
    """Relabel the answers that were logged under a name after it had gone. Returns their items."""
    count = 0
    with config.store.writing():
        history = config.label_history
        former = history.moves(history.version)
        for item, names in list(_unknown_names(config)):
            if moves := {name: former[name] for name in sorted(names) if name in former}:
                config.store.log.append(Event("relabel", item, ANONYMOUS, moves))
                count += 1
    return count


def repair(folder: Path) -> list[str]:
    """Rebuild all that derives from the log, and restore settings that cannot be read."""
    done = []
    with closing(open_store(folder)) as store:
        if wrong := store.repair():
            done.append(f"Rebuilt the {' and '.join(wrong)} from the log.")
        try:
            if count := _apply_missed_changes(ProjectConfig(store)):
                done.append(f"Brought the label names of {count:,} items up to date.")
        except (InputError, ConflictError):
            if (kept := store.fact("settings")) is not None:
                done += _restore_settings(folder, kept)
    return done


def _restore_settings(folder: Path, kept: str) -> Iterator[str]:
    """Go back to the last settings in force, with the edits since then that are valid."""
    path = folder / SETTINGS_FILE

    def check_text(text: str) -> None:
        check_project_settings(parse_settings(text, path), folder, str(path))

    if path.exists():
        names = (folder / f"{SETTINGS_FILE}.broken{n or ''}" for n in range(10**6))
        aside = next(name for name in names if not name.exists())
        shutil.copyfile(path, aside)
        yield f"Kept the invalid settings as {aside}."
        kept = recover_settings(kept, path.read_text("utf-8-sig", errors="replace"), check_text)
    write_texts(path, [kept])
    settings = parse_settings(kept, path)
    budget = "not limited" if settings.budget is None else money(settings.budget, settings.currency)
    yield (
        f"Restored {path} from the last settings in force, and the valid lines edited since.  "
        f"The budget is {budget}."
    )


_TIED_TO_THE_LOG = ("version", "task", "answer", "labels")


def recover_settings(valid: str, broken: str, check: Callable[[str], object]) -> str:
    """The last valid settings, with every line of the broken file that can be taken into them.

    One mistyped line must not bring back an old budget or rate. Nothing is taken away, since a
    file may have been cut short.

    Args:
        valid: The text of the last settings that were in force.
        broken: The text that cannot be loaded.
        check: Raises `InputError` for a text that is invalid.
    """
    for keys, value in _entries(broken):
        table: Any = (document := tomlkit.parse(valid))
        with suppress(InputError, AttributeError, TypeError):
            for key in keys[:-1]:
                table = table.setdefault(key, {})
            if keys[0] not in _TIED_TO_THE_LOG and table.get(keys[-1]) != value:
                table[keys[-1]] = value
                check(edited := tomlkit.dumps(document))
                valid = edited
    return valid


def _entries(text: str) -> Iterator[tuple[list[str], Any]]:
    """The keys and value of each line that is valid TOML under its table's header."""
    header = ""
    for line in text.splitlines():
        if line.lstrip().startswith("["):
            header = line
        elif "=" in line and not line.lstrip().startswith("#"):
            with suppress(tomllib.TOMLDecodeError):
                yield from _leaves([], tomllib.loads(f"{header}\n{line}"))


def _leaves(keys: list[str], value: Any) -> Iterator[tuple[list[str], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves([*keys, key], inner)
    else:
        yield keys, value
