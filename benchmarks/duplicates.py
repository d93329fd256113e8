"""Merging duplicate references: how many are found, how many merges are wrong, and how fast.

python -m benchmarks.duplicates [--seeds 5] [--size 50000] [--list]
"""

from __future__ import annotations

import argparse
import csv
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

from benchmarks.datasets import REVIEW_FILES, csv_rows
from benchmarks.savings_finding import header, row
from labelworth.formats.bibliography import Reference, describe
from labelworth.formats.reading import load
from labelworth.formats.references.description import reference_of
from labelworth.formats.references.duplicates import find_duplicates

Row = dict[str, str]
COLUMNS = ["title", "abstract", "authors", "year", "doi", "pmid"]
DOI_FORMS = ["https://doi.org/{}", "http://dx.doi.org/{}", "doi:{}", "DOI {}.", ""]
NOTICES = [" © 2015 Elsevier B.V. All rights reserved.", " Copyright (C) 2009 The Authors.", ""]


def first_database(rows: list[Row], rng: random.Random, dois: float) -> list[Row]:
    """The reviews have no DOIs, so that share of their records gets a made-up one."""
    return [
        {name: each.get(name, "") for name in COLUMNS}
        | {"doi": f"10.1234/Rec.{at}" * (rng.random() < dois), "pmid": each.get("pubmedID", "")}
        for at, each in enumerate(rows)
    ]


def repeated(original: Row, rng: random.Random) -> Row:
    """The record as another database might give it: never with its PubMed id."""
    title = rng.choice([str.upper, str.lower, str.title])(original["title"]).rstrip(".")
    title = rng.choice([title.replace(":", " -"), re.sub(r"[^\w\s]", " ", title), f"[{title}]."])
    doi = original["doi"] and rng.choice(DOI_FORMS).format(original["doi"].upper())
    abstract = original["abstract"] and original["abstract"] + rng.choice(NOTICES)
    authors = original["authors"].replace(",", "").replace(".", "").upper()
    changed = {"title": title, "abstract": abstract, "doi": doi, "authors": authors, "pmid": ""}
    return original | changed


def groups_of(references: list[Reference]) -> list[int]:
    found = find_duplicates(dict(enumerate(references)))
    return [found.get(at, at) for at in range(len(references))]


def pairs_in(groups: list[int]) -> set[tuple[int, int]]:
    members = defaultdict(list)
    for at, group in enumerate(groups):
        members[group].append(at)
    return {pair for each in members.values() for pair in combinations(each, 2)}


def accuracy(seeds: int, listed: bool) -> None:
    header("Review", "With a DOI", "Repeats", "Merged", "Other pairs merged", "Of those, unmarked")
    for name, path in REVIEW_FILES.items():
        rows = csv_rows(path)
        # Kitchenham's file marks duplicates of its own. Those of the others must be read.
        study = [each.get("duplicate_record_id") or each["record_id"] for each in rows]
        for dois in (0.7, 0.0):
            counts, others = Counter[str](), set()
            for seed in range(seeds):
                rng = random.Random(seed)
                first = first_database(rows, rng, dois)
                again = rng.sample(range(len(rows)), len(rows) // 3)
                both = first + [repeated(first[at], rng) for at in again]
                groups, source = groups_of(list(map(describe, both))), [*range(len(rows)), *again]
                counts["repeats"] += len(again)
                counts["merged"] += sum(
                    groups[a] == groups[b] for b, a in enumerate(again, len(rows))
                )
                pairs = (sorted((source[a], source[b])) for a, b in pairs_in(groups))
                others |= {(a, b) for a, b in pairs if a != b}
            unmarked = sorted((a, b) for a, b in others if study[a] != study[b])
            share = f"{counts['merged'] / counts['repeats']:.1%}"
            row(name, f"{dois:.0%}", f"{counts['repeats']:,}", share, len(others), len(unmarked))
            for at in (at for pair in unmarked for at in pair) if listed and not dois else ():
                print("   ", [rows[at].get(key, "")[:90] for key in ["record_id", *COLUMNS[:4]]])


def speed(size: int) -> None:
    """Distinct records are made by joining the halves of two real ones."""
    rng = random.Random(0)
    real = [each for path in REVIEW_FILES.values() for each in csv_rows(path)]

    def crossed(one: Row, other: Row) -> Row:
        halves = {
            name: one[name][: len(one[name]) // 2] + other[name][len(other[name]) // 2 :]
            for name in ("title", "abstract")
        }
        return one | halves | {"pubmedID": ""}

    first = first_database([crossed(*rng.sample(real, 2)) for _ in range(size * 3 // 4)], rng, 0.7)
    both = first + [repeated(each, rng) for each in rng.sample(first, size - len(first))]
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "search.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(both)
        start = time.process_time()
        data = load(path, "text")
        reading = time.process_time() - start
    groups_of([reference_of(data.sources[0], record) or Reference() for record in data.records])
    merging = time.process_time() - start - reading
    header("References", "Reading, s", "Merging, s", "Ratio")
    row(f"{size:,}", f"{reading:.1f}", f"{merging:.1f}", f"{merging / reading:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--size", type=int, default=50_000)
    parser.add_argument("--list", action="store_true", help="print the unmarked merges")
    arguments = parser.parse_args()
    if arguments.seeds:
        accuracy(arguments.seeds, arguments.list)
    if arguments.size:
        speed(arguments.size)


if __name__ == "__main__":
    main()
