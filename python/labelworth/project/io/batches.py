"""Batches: items handed out in a file, for work away from the project."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.errors import ConflictError, InputError
from labelworth.formats.cells import list_to_cell
from labelworth.formats.files import (
    atomic_folder,
    plain_name,
    plain_suffix,
    write_csv,
    write_json,
    write_jsonl,
)
from labelworth.formats.layouts import BATCH_WRITERS
from labelworth.formats.notation import Notation, notation_of
from labelworth.formats.options import SOURCE_COLUMN
from labelworth.formats.tabular.extra_columns import unused_name
from labelworth.pay import Pay
from labelworth.project.assignments import Assigner, Offer, Quote, as_offers
from labelworth.project.audit import AuditSampler
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.images import REMEDY
from labelworth.project.io.workbooks import OLD_LABEL, word_rows, write_workbook
from labelworth.project.ledger import Ledger
from labelworth.project.recall import note_wanted
from labelworth.project.result_cache import ResultCache
from labelworth.project.screening import BATCH_COLUMNS, Screening
from labelworth.project.shown_columns import shown_columns
from labelworth.project.store.batches import Batch, BatchItem
from labelworth.project.store.leases import batch_holder
from labelworth.project.tuned_encoder import LabelCounts, TuningFolder
from labelworth.tasks.image_refs import ImageError

if TYPE_CHECKING:
    from labelworth.learner import Learner


_WRITABLE = (".csv", ".tsv", ".jsonl", ".json", ".xlsx")
_IMAGE_SIZE = 2048
_READ_ON_IMPORT = (
    *("suggestion", "label", "seconds", "annotator", "batch", "confidence"),
    *("words", "word", "position", "ask", SOURCE_COLUMN),
)
"""A shown column with one of these names is renamed, lest it be taken for part of an answer."""


class BatchAssigner(Service):
    """`labelworth next`: lists the best items, or leases them and writes them to a file."""

    def __init__(self, config: ProjectConfig) -> None:
        super().__init__(config)
        self._ledger = Ledger(config)
        self._assigner = Assigner(config)
        self._sampler = AuditSampler(config)

    def listed(self, count: int | None, annotator: str | None, budget: float | None) -> list[Quote]:
        """`best_items` outside any batch, which are the same until the project changes."""

        def rows() -> list[Any]:
            quotes = self.best_items(count, annotator, budget)
            return [(vars(quote.offer), quote.words, quote.price) for quote in quotes]

        found = ResultCache(self.config).fetch("next", (count, annotator, budget), rows)
        return [
            Quote(Offer(**offer), self.items.entry(offer["index"]), words, price)
            for offer, words, price in found
        ]

    def best_items(
        self,
        count: int | None,
        annotator: str | None,
        budget: float | None,
        batch: bool = False,
    ) -> list[Quote]:
        """The open items most worth their price, within `budget` and the project's own.

        Bought audit items come first. A `batch` also gets its share of the audit.
        """
        from labelworth.project.learners import build_learner

        if not len(self.items):
            return []
        left = self._ledger.left() + 1e-9 - sum(lease.price for lease in self.store.leases.live())
        left = max(0.0, left if budget is None else min(left, budget))
        learner, skipped = build_learner(self.config, annotator), self._assigner.skipped(annotator)
        if TuningFolder(self.config.path, self.settings).is_due(LabelCounts.of(learner)):
            warnings.warn(
                f"the encoder is due to be tuned: run `labelworth encode {self.config.path}` while "
                "the batch is out, and later batches will use it",
                stacklevel=2,
            )
        exact = not self.settings.is_noisy(annotator)
        waiting = self._sampler.open_draws(skipped) if exact else []
        bought = [each.item for each in waiting if each.bought][:count]
        quotes = self._affordable(learner, bought, left)
        left -= sum(quote.price for quote in quotes)
        room = None if count is None else count - len(quotes)
        ranked = self._ranked(learner, annotator, room, left, skipped.union(bought))
        if batch and exact:
            owed = min(self._sampler.due_in_batch(learner, len(ranked)), len(ranked))
            drawn = self._sampler.top_up(learner, len(bought) + owed, skipped) if owed else []
            audits = self._affordable(learner, [d.item for d in drawn if not d.bought][:owed], left)
            ranked = _mixed(ranked, audits, left)
        return quotes + ranked

    def _ranked(
        self,
        learner: Learner,
        annotator: str | None,
        count: int | None,
        left: float,
        skipped: set[int],
    ) -> list[Quote]:
        budget = None if math.isinf(left) else left
        queries = self._assigner.worth_buying(
            self._assigner.best_queries(learner, count, annotator, budget, skipped)
        )
        quotes = []
        for offer in as_offers(learner, queries, "ranked"):
            quotes.append(
                self._assigner.quote(self._assigner.blinded(offer, annotator), learner.pay)
            )
            quotes[-1].price = 0.0
        by_index = {quote.entry.index: quote for quote in quotes}
        for query in queries:
            by_index[query.index].price += query.cost
        return quotes

    def _affordable(self, learner: Learner, drawn: list[int], left: float) -> list[Quote]:
        """The first of these audit items that the money pays for. Picking among them would bias."""
        quotes = [
            self._assigner.quote(offer, learner.pay)
            for offer in self._assigner.audit_offers(learner, drawn)
        ]
        return quotes[: bisect_right(list(accumulate(quote.price for quote in quotes)), left)]

    def hand_out(
        self,
        path: Path,
        annotator: str,
        count: int | None,
        budget: float | None,
        seconds: float,
        platform: str | None = None,
    ) -> list[Quote]:
        """Write a batch for one person or a crowd `platform`, and lease its items for that long."""
        if platform and notation_of(self.task).span_keys:
            raise InputError("a crowd's batch has no place for words' tags; leave out --format")
        if platform and self.items.images(len(self.items) - 1):
            raise InputError(
                "a crowd platform needs a web address for each image, and these are local files; "
                "write a plain batch, which copies them, or use `labelworth serve`"
            )
        if platform and plain_suffix(path) not in _WRITABLE[:2]:
            raise InputError(f"{path}: Mechanical Turk takes .csv, and Toloka .tsv; choose that")
        _check_path(path)
        annotator = self._ledger.enrol_annotator(annotator)
        ranked = self.best_items(count, annotator, budget, batch=True)
        with self.store.writing():
            note_wanted(self.store, self.settings)
            taken, pay = self.store.leases.live(), self._ledger.pay_of(annotator)
            leased = self._assigner.leased()
            left = self._ledger.left() + 1e-9 - sum(lease.price for lease in taken)
            left = left if budget is None else min(left, budget + 1e-9)
            owed = (c for c in self._assigner.second_opinions(annotator) if c.index not in leased)
            quotes: list[Quote] = []
            for quote in chain((self._assigner.quote(c, pay) for c in islice(owed, count)), ranked):
                index = quote.entry.index
                is_open = self._assigner.still_open(quote.offer, self.log.state(index), annotator)
                if is_open and index not in leased and quote.price <= left and len(quotes) != count:
                    self._ledger.reserve(
                        index, batch_holder(annotator), annotator, quote.price, seconds
                    )
                    leased |= self.store.copies.with_copies([index])
                    left -= quote.price
                    quotes.append(quote)
            if quotes:
                self._send(path, annotator, pay, quotes, platform)
        return quotes

    def hand_out_rechecks(
        self, path: Path, annotator: str, offers: list[Offer], seconds: float
    ) -> list[Quote]:
        """Write a batch of labels for a second look, as many as the budget covers."""
        _check_path(path)
        if self.settings.is_noisy(annotator):
            raise InputError(f"{annotator}'s answers are not exact, so choose another --annotator")
        annotator, quotes = self._ledger.enrol_annotator(annotator), []
        with self.store.writing():
            pay, holder = self._ledger.pay_of(annotator), batch_holder(annotator)
            for offer in offers:
                quote = self._assigner.quote(offer, pay, annotator)
                with suppress(ConflictError):
                    self._ledger.reserve(offer.index, holder, annotator, quote.price, seconds)
                    quotes.append(quote)
            if quotes:
                self._send(path, annotator, pay, quotes, None)
        return quotes

    def _send(
        self, path: Path, annotator: str, pay: Pay, quotes: list[Quote], platform: str | None
    ) -> None:
        batch = self.store.batches.add(annotator, pay)
        self.store.batches.hand_out(
            self._batch_item(quote, batch, place) for place, quote in enumerate(quotes)
        )
        write = BATCH_WRITERS[platform] if platform else self._write
        with _with_images(path, quotes) as images:
            pairs = zip(quotes, images, strict=True)
            write(path, [self._batch_row(quote, batch, more) for quote, more in pairs])

    def release(self, annotator: str) -> None:
        """End the leases of that person's batches. Their answers can still be imported."""
        self.store.leases.release(batch_holder(annotator))

    def _batch_item(self, quote: Quote, batch: Batch, place: int) -> BatchItem:
        offer, uses = quote.offer, self.settings.uses
        value = offer.value / uses if offer.value is not None and uses else None
        return BatchItem(offer.index, batch.number, place, offer.purpose, value)

    def _batch_row(self, quote: Quote, batch: Batch, more: dict[str, str]) -> dict[str, Any]:
        record, positions = quote.entry.record, quote.offer.positions
        row: dict[str, Any] = {"id": record.id, "text": record.text, **more}
        if record.words is not None:
            row |= {"words": record.words, "ask": positions and [at + 1 for at in positions]}
        extra = BATCH_COLUMNS if Screening(self.config).applies else ()
        for name, cell in shown_columns(self.config, quote.entry).items():
            row[unused_name(name, [*row, *_READ_ON_IMPORT, *extra])] = cell
        shown = self._assigner.shown_label(quote.offer, quote.entry)
        if quote.offer.purpose == "recheck":
            row[OLD_LABEL], shown = quote.offer.earlier, quote.offer.suggestion
        row |= {"suggestion": shown, "label": None, **dict.fromkeys(extra), "seconds": None}
        return row | {"annotator": batch.annotator, "batch": batch.id}

    def _write(self, path: Path, rows: list[dict[str, Any]]) -> None:
        suffix, notation = plain_suffix(path), notation_of(self.task)
        if suffix in (".json", ".jsonl"):
            (write_json if suffix == ".json" else write_jsonl)(path, rows)
        elif suffix == ".xlsx" and self.task.label_type.place(0) is not None:
            words = list(word_rows(rows))
            write_workbook(
                path, list(words[0]), [list(word.values()) for word in words], self.settings
            )
        else:
            cells = [[_cell(notation, name, value) for name, value in row.items()] for row in rows]
            if suffix == ".xlsx":
                choices = Screening(self.config).choices()
                write_workbook(path, list(rows[0]), cells, self.settings, choices)
            else:
                write_csv(path, list(rows[0]), cells, bom=True)


@contextmanager
def _with_images(path: Path, quotes: list[Quote]) -> Iterator[list[dict[str, str]]]:
    """Copy a batch's images to a folder beside it, and give each row's column that names one."""
    if quotes[0].entry.record.image is None:
        yield [{} for _ in quotes]
        return
    name, columns = f"{plain_name(path).stem}-images", []
    if path.with_name(name).exists():
        raise InputError(f"{path.with_name(name)} exists; choose another name for the batch")
    with atomic_folder(path.with_name(name)) as draft:
        for number, quote in enumerate(quotes, 1):
            assert quote.entry.record.image is not None
            file = f"{number:0{len(str(len(quotes)))}}.jpg"  # They sort in the rows' order.
            try:
                (draft / file).write_bytes(quote.entry.record.image.jpeg(_IMAGE_SIZE))
            except ImageError as error:
                raise ImageError(f"{error}, so no batch was made. {REMEDY}") from None
            columns.append({"image": f"{name}/{file}"})
        yield columns


def _check_path(path: Path) -> None:
    if plain_suffix(path) not in _WRITABLE:
        raise InputError(f"{path}: a batch is written as {', '.join(_WRITABLE)}; choose one")
    if path.exists():
        raise InputError(f"{path} exists, and may hold answers; choose another name for the batch")


def _mixed(ranked: list[Quote], audits: list[Quote], left: float) -> list[Quote]:
    """Audit items in place of the last ranked ones, spread evenly so that tiredness is no bias."""
    drawn = {quote.entry.index for quote in audits}
    quotes = [quote for quote in ranked if quote.entry.index not in drawn][
        : len(ranked) - len(audits)
    ]
    while audits and quotes and sum(quote.price for quote in quotes + audits) > left:
        quotes.pop()
    size = len(quotes) + len(audits)
    for place, quote in enumerate(audits):
        quotes.insert(size * (2 * place + 1) // (2 * len(audits)), quote)
    return quotes


def _cell(notation: Notation, column: str, value: Any) -> Any:
    if value is not None and column in ("suggestion", OLD_LABEL):
        return notation.cell(value)
    return list_to_cell(list(map(str, value))) if isinstance(value, list) else value
