"""The noisy sources of protocol R, and a run of checks on each. Nothing here is a benchmark."""

from __future__ import annotations

import argparse
import io
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import labelworth as lw
from benchmarks import datasets, recorded, savings_answers
from labelworth import cli
from labelworth.features.encoders.cache import shared_cache
from labelworth.formats.files import write_jsonl
from labelworth.learner.results import ErrorsLeft
from labelworth.simulation.dataset import GoldSet

CHECKS = (0, 10, 20, 50, 100, 150, 200)
EXPERT = lw.Source(lw.PerItem(1))
NOISY = lw.Source(lw.PerItem(0), accuracy=0.75, repeats=100, for_sale=False)
"""Whatever its real accuracy, a source has the prior that a project gives it."""
SPAM_RULES = ("free|prize|claim|urgent|cash|won", "txt|www|mobile", r"\d{5,}", "win|award|offer")
HAM_RULES = ("i'm|i'll|lol|sorry", "ok|home|later|love", "my|me")


@dataclass
class Case:
    """A pool with its gold, noisy answers as (item, answer, worker, confidence), and the plain
    policy's labels: the source alone, the majority, or the rule and else the other class."""

    data: GoldSet
    answers: list[tuple[Any, ...]]
    plain: list[Any] = field(default_factory=list)

    def errors(self, labels: Sequence[Any]) -> float:
        """Wrong items, words or labels; for numbers, the sum of squared errors."""
        pairs = zip(labels, self.data.gold, strict=True)
        if self.data.answer == "number":
            return sum((a - b) ** 2 for a, b in pairs)
        if self.data.answer == "several":
            return sum(len({*a} ^ {*b}) for a, b in pairs)
        return int(np.sum(np.hstack(labels) != np.hstack(self.data.gold)))


def _majority(data: GoldSet, answers: list[tuple[Any, ...]], otherwise: Any = None) -> Case:
    votes: list[Counter[Any]] = [Counter() for _ in data.gold]
    for index, answer, *_ in answers:
        votes[index][answer] += 1
    return Case(data, answers, [max(own, key=own.get, default=otherwise) for own in votes])


def of_recorded(load: Callable[[], recorded.Answered], each: int, size: int, seed: int) -> Case:
    whole, rng = load(), np.random.default_rng(seed)
    chosen = {at: place for place, at in enumerate(rng.permutation(len(whole.gold))[:size])}
    texts, gold = ([column[at] for at in chosen] for column in whole[:2])
    answers, counts = [], Counter[int]()
    for index, answer, source, *rest in map(
        whole.answers.__getitem__, rng.permutation(len(whole.answers))
    ):
        if index in chosen and counts[index] < each and (source == "crowd") == (each > 1):
            counts[index] += 1
            answers.append((chosen[index], answer, *rest))
    return _majority(GoldSet("text", sorted(set(whole.gold)), texts, gold, [], []), answers)


def made_up(load: Callable[[int], GoldSet], accuracy: float, size: int, seed: int) -> Case:
    data, rng = load(seed), np.random.default_rng([seed, 1])
    data = data.sample(
        size // 3 if data.task == "spans" or data.answer == "several" else size, seed
    )
    task = data.make_task()
    plain = [task.noisy(label, 1 - accuracy, rng) for label in data.gold]
    return Case(data, list(enumerate(plain)), plain)


def made_up_crowd(name: str, spread: float, size: int, seed: int) -> Case:
    """Three of 50 workers answer each item. Their accuracies are within `spread` of 70%."""
    data, rng = datasets.classification(name, seed).sample(size, seed), np.random.default_rng(seed)
    task, errors = data.make_task(), 0.3 + rng.uniform(-spread, spread, 50)
    answers = [
        (index, task.noisy(label, errors[worker], rng), worker)
        for index, label in enumerate(data.gold)
        for worker in rng.choice(50, 3, replace=False).tolist()
    ]
    return _majority(data, answers)


def scores(size: int, seed: int) -> Case:
    rows = datasets.csv_rows("llm_sentiment_scores/sentiment.csv")
    rows = [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))[:size]]
    texts, gold = [row["phrase"] for row in rows], [float(row["Y"]) for row in rows]
    plain = [float(row["Yhat (GPT4o)"]) for row in rows]
    data = GoldSet("text", None, texts, gold, [], [], answer="number")
    return Case(data, list(enumerate(plain)), plain)


def word_lists(spam: Sequence[str], ham: Sequence[str], size: int, seed: int) -> Case:
    data = datasets.classification("sms", seed).sample(size, seed)
    rules = [(words, "ham") for words in ham] + [(words, "spam") for words in spam]
    answers = [
        (index, label, words)
        for words, label in rules
        for index, text in enumerate(data.items)
        if re.search(rf"\b({words})\b", text, re.IGNORECASE)
    ]
    return _majority(data, answers, "ham")


def one_sided_voters(name: str, size: int, seed: int) -> Case:
    """Three independent voters for each class, of random recall and false alarm rate."""
    data, rng = datasets.classification(name, seed).sample(size, seed), np.random.default_rng(seed)
    answers = []
    for voter, label in enumerate(list(data.labels) * 3):
        rates = np.where(
            np.array(data.gold) == label, rng.uniform(0.2, 0.6), rng.uniform(0.01, 0.08)
        )
        answers += [(at, label, voter) for at in np.flatnonzero(rng.random(len(rates)) < rates)]
    answers = [answers[at] for at in rng.permutation(len(answers))]
    return _majority(data, answers, Counter(data.gold).most_common(1)[0][0])


MADE_UP: dict[str, Callable[[int], GoldSet]] = {
    "banking": partial(datasets.classification, "banking"),
    "stance": partial(datasets.classification, "stance"),
    "german": partial(datasets.classification, "german"),
    "nlupp": lambda _: savings_answers.several("nlupp")[0],
    "wnut": partial(datasets.spans, "wnut"),
    "wine": lambda _: savings_answers.numbers("wine"),
}
RULES: dict[str, Callable[[int, int], Case]] = {
    "one word list": partial(word_lists, SPAM_RULES[:1], ()),
    "four spam lists": partial(word_lists, SPAM_RULES, ()),
    "seven lists": partial(word_lists, SPAM_RULES, HAM_RULES),
    "sms voters": partial(one_sided_voters, "sms"),
    "stance voters": partial(one_sided_voters, "stance"),
}
CASES: dict[str, Callable[[int, int], Case]] = {
    "stance GPT-4o": partial(of_recorded, recorded.stance, 1),
    "politeness GPT-4o": partial(of_recorded, recorded.politeness, 1),
    "reviews GPT-4o": partial(of_recorded, recorded.reviews, 1),
    "sentiment GPT-4o": scores,
    "treatments crowd": partial(of_recorded, recorded.treatments, 3),
    "reviews crowd": partial(of_recorded, recorded.reviews, 3),
    "german, equal crowd": partial(made_up_crowd, "german", 0),
    "german, unequal crowd": partial(made_up_crowd, "german", 0.25),
    **{
        f"{name} {accuracy:.0%}": partial(made_up, load, accuracy)
        for name, load in MADE_UP.items()
        for accuracy in (0.7, 0.9, 0.97)
    },
    **RULES,
}


class Route(NamedTuple):
    """How a case is run."""

    embeddings: str = "none"
    batches: bool = False
    at_random: bool = False


def checked(case: Case, seed: int, route: Route) -> Iterator[lw.Learner]:
    """The learner after each number of `CHECKS`."""
    data, sources = case.data, {"expert": EXPERT, "noisy": NOISY}
    options = {"answer": data.answer, "sources": sources, "goal": "labels", "seed": seed}
    learner = lw.Learner(data.items, data.task, data.labels, embeddings=route.embeddings, **options)
    for index, answer, *rest in case.answers:
        learner.observe(index, answer, "noisy", *rest)
    order = np.random.default_rng([seed, 2]).permutation(len(learner)).tolist()
    for count in CHECKS:
        more = count - len(learner.labelled)
        chosen = order[count - more : count]
        for index in chosen if route.at_random else [q.index for q in learner.query(more)]:
            learner.observe(index, data.gold[index], "expert")
        yield learner


def checked_in_batches(case: Case, seed: int, route: Route) -> Iterator[lw.Learner]:
    """`checked` for a project of texts, through its commands. Each learner is built afresh."""

    def command(*words: object) -> None:
        with redirect_stdout(io.StringIO()):
            if cli.main(list(map(str, words))):
                raise SystemExit(f"labelworth {words[0]} failed")

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_jsonl("pool.jsonl", ({"id": at, "text": x} for at, x in enumerate(case.data.items)))
        options = "--labels", ",".join(case.data.labels), "--embeddings", route.embeddings
        command("init", "p", "pool.jsonl", "--task", "text", "--goal", "labels", *options)
        settings = Path("p/project.toml")
        stated = f"\n[sources.noisy]\naccuracy = {NOISY.accuracy}\nrepeats = {NOISY.repeats}\n"
        settings.write_text(f"seed = {seed}\n{settings.read_text('utf-8')}{stated}", "utf-8")
        Path("p/cache").mkdir(exist_ok=True)
        for vectors in shared_cache().glob("vectors-*.sqlite"):  # Texts are encoded only once.
            Path("p/cache", vectors.name).unlink(missing_ok=True)
            Path("p/cache", vectors.name).symlink_to(vectors)
        columns = "id", "label", "worker", "confidence"
        rows = (dict(zip(columns, (int(at), *x), strict=False)) for at, *x in case.answers)
        write_jsonl("answers.jsonl", rows)
        command("import", "p", "answers.jsonl", "--source", "noisy")
        for before, count in pairwise((0, *CHECKS)):
            if count:
                batch = Path(f"{count}.jsonl")
                command("next", "p", "-n", count - before, "-o", batch, "--annotator", "expert")
                sent = list(map(json.loads, batch.read_text("utf-8").splitlines()))
                write_jsonl(batch, (x | {"label": case.data.gold[int(x["id"])]} for x in sent))
                command("import", "p", batch)
            with lw.open("p") as project:
                yield project.scratch_learner()


class Point(NamedTuple):
    """The errors of the plain policy with the same checks, ours, and what we say of ours."""

    plain: float
    ours: float
    left: ErrorsLeft


@cache
def measured(name: str, size: int, seed: int, route: Route) -> list[Point]:
    """A point for each number of `CHECKS`."""
    case, points = CASES[name](size, seed), []
    for learner in (checked_in_batches if route.batches else checked)(case, seed, route):
        exact = learner.labelled
        plain = [exact.get(index, label) for index, label in enumerate(case.plain)]
        ours = [final.label for final in learner.final_labels()]
        points.append(Point(case.errors(plain), case.errors(ours), learner.errors_left()))
    return points


def options(description: str | None, **numbers: float) -> argparse.Namespace:
    """The usual arguments, and an option for each of `numbers`, which are the defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", default=[""], help="parts of the cases' names")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--at-random", action="store_true", help="check random items")
    parser.add_argument("--encoder", action="store_true", help="with the default encoder")
    parser.add_argument("--batches", action="store_true", help="classes of texts, in a project")
    for name, default in numbers.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, default=default)
    found = parser.parse_args()
    found.route = Route("auto" if found.encoder else "none", found.batches, found.at_random)
    found.seeds = range(found.first_seed, found.first_seed + found.seeds)
    found.cases = [name for name in CASES if any(part in name for part in found.cases)]
    return found
