"""The secondary structure of Qian and Sejnowski's proteins, with every training chain labelled.

python -m benchmarks.accuracy_proteins
python -m benchmarks.accuracy_proteins --tune vector=0.5 word=1    # on the training chains alone
"""

import argparse

import numpy as np

import labelworth as lw
from benchmarks import datasets
from labelworth.models import Tagger

Chains = list[list[list[str]]]
"""For each chain, each residue with its tag."""


def chains(part: str) -> Chains:
    text = (datasets.data_folder() / f"protein_qian_sejnowski/{part}.tsv").read_text()
    return [[line.split() for line in chain.splitlines()] for chain in text.strip().split("\n\n")]


def columns(*parts: Chains) -> list[list[list[str]]]:
    """For each part in turn, its chains' residues and then their tags."""
    return [
        [[residue[column] for residue in chain] for chain in part]
        for part in parts
        for column in (0, 1)
    ]


def accuracy(train: Chains, test: Chains, seed: int, priors: dict[str, float]) -> float:
    """The percentage of the test residues that are tagged right."""
    items, gold, new, truth = columns(train, test)
    tags = sorted({tag for chain in gold for tag in chain})
    learner = lw.Learner(items, "tagging", tags, model=Tagger(priors), seed=seed)
    learner.teach_all(dict(enumerate(gold)))
    return 100 * np.mean(np.concatenate(learner.predict(new)) == np.concatenate(truth))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--tune", nargs="*", metavar="PRIOR=VALUE")
    parser.add_argument("--seeds", type=int, default=5)
    arguments, train = parser.parse_args(), chains("train")
    if arguments.tune is None:
        found = [accuracy(train, chains("test"), seed, {}) for seed in range(arguments.seeds)]
    else:
        priors = {name: float(value) for name, value in (x.split("=") for x in arguments.tune)}
        rest = [[x for at, x in enumerate(train) if at % 3 != fold] for fold in range(3)]
        found = [accuracy(rest[fold], train[fold::3], 100, priors) for fold in range(3)]
    print(f"{np.mean(found):.1f}% of residues, from {min(found):.1f} to {max(found):.1f}")


if __name__ == "__main__":
    main()
