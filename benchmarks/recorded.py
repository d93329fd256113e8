"""The public data sets that hold a language model's or a crowd's answers beside the gold labels."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from benchmarks.datasets import csv_rows


class Answered(NamedTuple):
    """Texts, their gold labels, and answers as `Learner.observe` takes them."""

    texts: list[str]
    gold: list[str]
    answers: list[tuple[Any, ...]]

    def answers_to(self, texts: list[str]) -> list[str]:
        """The last answer that each of these texts was given."""
        said = {self.texts[at]: answer for at, answer, *_ in self.answers}
        return [said[text] for text in texts]


def _of_model(rows: list[tuple[str, str, str, str]]) -> Answered:
    texts, gold, answered, sure = map(list, zip(*rows, strict=True))
    answers = [(at, answered[at], "model", None, float(sure[at])) for at in range(len(rows))]
    return Answered(texts, gold, answers)


@cache
def stance() -> Answered:
    columns = ("sentence", "human", "gpt4o", "gpt4o_confidence")
    return _of_model([tuple(row[c] for c in columns) for row in csv_rows("llm_stance/stance.csv")])


@cache
def politeness() -> Answered:
    names = {"0": "impolite", "1": "polite"}
    return _of_model(
        [
            (
                r["Text"],
                names[r["Prediction_human"]],
                r["Prediction_gpt-4o"],
                r["Confidence_gpt-4o"],
            )
            for r in csv_rows("llm_politeness/politeness_dataset.csv")
        ]
    )


@cache
def treatments() -> Answered:
    items = csv_rows("crowd_medical_treat/items.csv")
    index = {row["SID"]: at for at, row in enumerate(items)}
    answers = [
        (index[row["SID"]], row["answer"], "crowd", row["worker"])
        for row in csv_rows("crowd_medical_treat/answers.csv")
    ]
    return Answered([row["sentence"] for row in items], [row["gold"] for row in items], answers)


@cache
def reviews() -> Answered:
    """The CEBaB reviews that GPT-4o rated, and on whose stars most of five workers agreed."""
    rated = {
        row["id"]: row["answer"]
        for row in csv_rows("crowd_llm_cebab/llm_stars.csv")
        if row["model"] == "gpt-4o"
    }
    items = [
        row
        for row in csv_rows("crowd_llm_cebab/items.csv")
        if row["id"] in rated and row["stars_majority"].isdigit()
    ]
    index = {row["id"]: at for at, row in enumerate(items)}
    answers = [(at, rated[id], "model") for id, at in index.items()] + [
        (index[row["id"]], row["stars"], "crowd", row["worker"])
        for row in csv_rows("crowd_llm_cebab/crowd_stars.csv")
        if row["id"] in index
    ]
    return Answered([r["text"] for r in items], [r["stars_majority"] for r in items], answers)
