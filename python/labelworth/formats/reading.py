"""Reading files as records, with a report of what was read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth import progress
from labelworth.errors import InputError, listing
from labelworth.formats import images, limits
from labelworth.formats.answers import agreed_label
from labelworth.formats.decoding import InputFile, at_line
from labelworth.formats.files import plain_suffix
from labelworth.formats.joining import Earlier, Joiner
from labelworth.formats.labels import LabelNames, UnknownLabelError
from labelworth.formats.notation import notation_of
from labelworth.formats.options import FileReport, Parsed, ReadOptions, Report
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.registry import FORMATS, input_format, named_by, readable
from labelworth.formats.standard import plain
from labelworth.tasks import task_type
from labelworth.text.display import printable

if TYPE_CHECKING:
    from labelworth.tasks.base import TaskType

Files = str | Path | Sequence[str | Path] | InputFile

_UNUSABLE = "answers that are none of the labels, left out"
_TEXT_SUFFIXES = (".txt", ".text", ".md", "")


def _main_file(path: str | Path, task: TaskType) -> str | Path:
    """The file of annotations that goes with a text, or else the path itself."""
    for file_format in FORMATS.values():
        if (
            file_format.companion
            and file_format.suits(task)
            and Path(path).suffix == file_format.companion
        ):
            main = Path(path).with_suffix(file_format.read_suffixes[0])
            if main.is_file():
                return main
    return path


def _without_companions(files: Iterable[str | Path], task: TaskType) -> list[str | Path]:
    """The files, in which a text and its annotations count as one."""
    given = list(files)
    named = set(map(Path, given))
    mains = ((path, _main_file(path, task)) for path in given)
    return [main for path, main in mains if main is path or main not in named]


def _folder(folder: Path, task: TaskType) -> tuple[list[Path], list[Path], int]:
    """A folder's text files or else its data files, and how many others it holds."""
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] in ".~" for part in path.relative_to(folder).parts)
    )
    formats = {path: named_by(plain_suffix(path)) for path in paths}
    data = [
        path for path, file_format in formats.items() if file_format and not file_format.companion
    ]
    texts = [path for path in paths if plain_suffix(path) in _TEXT_SUFFIXES]
    about = re.compile(r"(?i)(readme|licen[cs]e|source)\b")
    if any(_main_file(path, task) is not path for path in texts):
        texts = [path for path in texts if path.suffix and not about.match(path.name)]
        read = {Path(_main_file(path, task)) for path in texts}
        return [], texts, len(set(paths) - read - set(texts))
    if data and len(data) >= sum(not about.match(path.name) for path in texts):
        return [], data, len(paths) - len(data)
    if not texts:
        raise InputError(
            f"{folder} holds no text files (.txt) and no data files; name the files to read"
        )
    return texts, [], len(paths) - len(texts)


class Reading:
    """Files being read. Going through it yields each `SourceFile` with a stream of its records.

    Take all of one file's records before the next file. Every record has a unique id, and a
    label in the spelling that `labels` gives afterwards.
    """

    def __init__(self, files: Files, task: TaskType, options: ReadOptions) -> None:
        if options.format is not None and options.format not in readable():
            raise InputError(
                f"there is no format {options.format!r}; choose one of {listing(readable(), 30)}"
            )
        self.task = task
        self.report = Report()
        self.paths: list[Path] = []
        """Every file that has been opened."""
        self.sources: list[SourceFile] = []
        """The files that have been begun."""
        self.numbered: bool = False
        """Whether the latest record had no id of its own, and so was given a number."""
        self.line = 0
        """Where the latest record begins."""
        self.joined: dict[int, Earlier] = {}
        """With the option `join`: by position, the records that later rows added answers to.
        Those rows are no records of their own."""
        self._open = files if isinstance(files, InputFile) else None
        given = (files.path or "-") if isinstance(files, InputFile) else files
        self._files = [given] if isinstance(given, (str, Path)) else list(given)
        several = len(self._files) > 1 or any(Path(path).is_dir() for path in self._files)
        trusted = not (options.predictions or options.ignore_labels)
        self._joiner = Joiner(task, options.join and several, options.join and trusted)
        self._options = options
        self._names = LabelNames(
            task, () if options.answers_only else options.labels, options.renamed
        )
        self._ids: dict[str, int] = {}
        self._contents: set[int] = set()
        self.report.labels = self._names.counts

    @property
    def labels(self) -> list[str]:
        """The labels that were given, or else those found; for spans, the entity types."""
        offered = self.task.label_type.declared(
            n for file in self.report.files for n in file.offered
        )
        found = self._names.given or dict.fromkeys([*offered, *self._names.found()])
        return list(found or notation_of(self.task).usual)

    def __iter__(self) -> Iterator[tuple[SourceFile, Iterator[Record]]]:
        for report, (source, records) in self._parsed(self._files):
            self.report.files.append(report)
            self.sources.append(source)
            if self._options.feature_columns and "roles" not in source.layout:
                raise InputError(f"{source.name} has no columns, which --feature-columns needs")
            if self._options.like is None and "roles" in source.layout:
                kinds = self._options.field_kinds or source.layout.get("field_kinds")
                self._options = replace(self._options, like=source, field_kinds=kinds)
            yield source, self._checked(source, records, report)

    def forget_ids(self) -> None:
        """Let the records to come repeat the ids of those so far."""
        self._ids.clear()

    def _parsed(self, files: Iterable[str | Path]) -> Iterator[tuple[FileReport, Parsed]]:
        of_images = self.task.item_type.holds == "image" and not self._options.answers_only
        if of_images and self._options.feature_columns:
            raise InputError(
                "the model learns from an image alone, so --feature-columns is for texts and "
                "tables; --show-columns shows columns beside an image"
            )
        for path in _without_companions(files, self.task):
            if of_images and images.is_collection(path):
                if tables := images.metadata_of(path):
                    yield from self._parsed(tables)
                else:
                    self.paths.append(Path(path))
                    report = FileReport(str(path))
                    yield (
                        report,
                        images.read_collection(Path(path), self.task, self._options, report),
                    )
                continue
            if str(path) != "-" and Path(path).is_dir():
                texts, data, others = _folder(Path(path), self.task)
                if data:
                    yield from self._parsed(data)
                elif not plain.FORMAT.suits(self.task):
                    raise InputError(f"{path} is plain text, which has no columns; use --task text")
                else:
                    self.paths += texts
                    report = FileReport(str(path))
                    yield (
                        report,
                        plain.read_folder(Path(path), texts, self.task, self._options, report),
                    )
                if others:
                    self.report.files[-1].counts[f"other files in {path} left out"] = others
                continue
            file = self._open or InputFile(path, self._options.encoding)
            self.paths += [file.path] if file.path else []
            report = FileReport(file.name)
            reader = input_format(file, self.task, self._options).read
            assert reader is not None
            parsed = reader(file, self.task, self._options, report)
            if self._options.answer_columns or self._options.worker_column:
                _check_columns(parsed[0], self._options)
            if of_images:
                parsed = images.with_listed_images(parsed, file.path, self._options, report)
            report.notes[:0] = filter(None, [file.encoding_note])
            yield report, parsed

    def _checked(
        self, source: SourceFile, records: Iterator[tuple[int, Record]], report: FileReport
    ) -> Iterator[Record]:
        self._names.prefer(report.spellings)
        self._joiner.begin(source)
        unlabelled = self._options.ignore_labels or self._options.label_column == "none"
        for line, record in progress.tracked(records, f"Reading {printable(source.name)}"):
            try:
                _check_size(record)
                if unlabelled:
                    record.label, record.answers = None, ()
                elif record.unverified and not self._options.predictions:
                    record.label, record.answers = None, ()
                    report.counts["labels that are a model's or disputed, and so left out"] += 1
                self._resolve_label(record, report)
                self.report.seconds += sum(one.seconds or 0 for one in record.answers)
                earlier = self._joiner.join(record, self.report.items)
                if not earlier:
                    self._identify(record, report)
            except InputError as error:
                raise at_line(source.name, line, error) from None
            report.items += 1
            if earlier:
                report.counts["rows joined to an earlier item (see --keep-duplicates)"] += 1
                for item in earlier:
                    self._conclude_again(item)
                continue
            self.line = line
            report.empty += not (
                record.text.strip() or record.fields is not None or self._options.answers_only
            )
            self._count(record)
            yield record
        if report.counts[_UNUSABLE] and not self.report.answered:
            raise InputError(
                f"{source.name}: none of its answers is one of {listing(self._names.given, 20)}; "
                "check --labels and --label-column"
            )
        if merged := self._names.merged:
            pairs = [f"{written!r} as {name!r}" for written, name in merged.items()]
            report.notes.append(f"labels read: {', '.join(pairs[:6])}{' ...' * (len(pairs) > 6)}")
            merged.clear()

    def _spelled(self, label: Any, report: FileReport) -> Any:
        try:
            spelled = self._names.spelled(label)
        except UnknownLabelError:
            if not self._options.noisy or notation_of(self.task).span_keys:
                raise
            if not report.counts[_UNUSABLE]:
                report.notes.append(f"the first answer that is none of the labels is {label!r:.60}")
            report.counts[_UNUSABLE] += 1
            return None
        if spelled is None and isinstance(label, str):
            report.counts[f"labels of {label!r}, taken as none"] += 1
        return spelled

    def _resolve_label(self, record: Record, report: FileReport) -> None:
        """Spell a record's labels, and conclude one from its answers."""
        names = self._names
        if not record.answers:
            if record.label is not None:
                record.label = self._spelled(record.label, report)
            if record.label is not None:
                names.note(record.label)
            return
        spelled = (replace(one, label=self._spelled(one.label, report)) for one in record.answers)
        record.answers = tuple(one for one in spelled if one.label is not None)
        record.label, record.disputed = agreed_label(self.task, record.answers, names.given)
        for one in record.answers:
            names.note(one.label)

    def _conclude_again(self, item: Earlier) -> None:
        if item.answers:
            self._tally(item, -1)
            item.label, item.disputed = agreed_label(self.task, item.answers, self._names.given)
            self._tally(item, 1)
            self.report.answered += 1
            self.joined[item.index] = item

    def _tally(self, item: Record | Earlier, sign: int) -> None:
        report = self.report
        report.disputed += sign * item.disputed
        if item.label is not None:
            complete = self.task.label_type.is_complete(item.label)
            report.labelled += sign * complete
            report.partly_labelled += sign * (not complete)
            for name in notation_of(self.task).counted(item.label):
                report.labels[name] += sign

    def _identify(self, record: Record, report: FileReport) -> None:
        self.numbered = not record.id
        key = record.id or str(self.report.items + 1)
        if key in self._ids and not self._options.answers_only:
            if record.id and (self._options.id_column or self._options.worker_column):
                raise InputError(
                    f"the id {key!r} is used twice; make the ids unique, or give --id-column none"
                )
            report.counts["repeated ids, made unique with ~2, ~3 and so on"] += 1
            repeated = key
            while key in self._ids:
                self._ids[repeated] += 1
                key = f"{repeated}~{self._ids[repeated]}"
        self._ids[key] = 1
        record.id = key

    def _count(self, record: Record) -> None:
        report = self.report
        report.items += 1
        report.words += len(record.words or ())
        self._tally(record, 1)
        report.answered += record.label is not None or bool(record.answers)
        self._contents.add(hash(self.task.item_type.content(record)))
        report.duplicates = report.items - len(self._contents)


def _check_columns(source: SourceFile, options: ReadOptions) -> None:
    if "columns" not in source.layout or "tool" in source.layout:
        option = "--answer-columns" if options.answer_columns else "--worker-column"
        raise InputError(
            f"{source.name} is no table with a row for each item or answer, which {option} needs"
        )


def _check_size(record: Record) -> None:
    if len(record.text) > limits.ITEM_CHARACTERS:
        raise InputError(
            f"this item has {len(record.text):,} characters, and the limit is "
            f"{limits.ITEM_CHARACTERS:,}; divide it"
        )
    if record.words is not None and len(record.words) > limits.ITEM_WORDS:
        raise InputError(
            f"this item runs beyond the limit of {limits.ITEM_WORDS:,} words; "
            "divide it into sentences"
        )


def read(files: Files, task: TaskType | str, options: ReadOptions | None = None) -> Reading:
    """Read files, folders or standard input (`-`) as a stream, for a task or its name."""
    return Reading(
        files, task_type(task) if isinstance(task, str) else task, options or ReadOptions()
    )


@dataclass
class Dataset:
    """Files read whole."""

    records: list[Record]
    labels: list[str]
    """For spans, the entity types."""
    report: Report
    sources: list[SourceFile]
    task: TaskType

    @property
    def items(self) -> list[Any]:
        """The items as a `Learner` takes them."""
        return [self.task.item_type.item(record) for record in self.records]

    @property
    def truth(self) -> list[Any]:
        """The label that the files hold for each item, or `None`."""
        return [record.label for record in self.records]


def load(files: Files, task: TaskType | str, options: ReadOptions | None = None) -> Dataset:
    """Read files into memory."""
    reading = read(files, task, options)
    records = [record for _, stream in reading for record in stream]
    for index, item in reading.joined.items():
        record = records[index]
        record.label, record.answers, record.disputed = item.label, item.answers, item.disputed
    return Dataset(records, reading.labels, reading.report, reading.sources, reading.task)
