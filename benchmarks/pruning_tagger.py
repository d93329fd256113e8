"""How far the tagger's pruning of 500 tags moves its probabilities."""

from itertools import chain

import numpy as np

from benchmarks.speed_tagger import CASES, MANY_TAGS, corpus
from labelworth._core.tagger import Chain
from labelworth.models import Tagger
from labelworth.tasks.tagging import Tagging
from tests.reference.tagger import forward_backward

POOL, TESTED = 4000, 500


def main() -> None:
    items, gold, taught = corpus(*CASES[MANY_TAGS])
    task = Tagging(sorted(set(chain(*gold))))
    options = Tagger().options(task, np.zeros(0), 0)
    model = Chain(items[:POOL], options)
    model.add(items[:POOL], [])
    for index in range(taught):
        model.teach(index, list(map(task.class_of, gold[index])))
    model.update()
    tested, learned = items[-TESTED:], model.learned()
    pruned = model.predict(tested, [])

    # Without weights on pairs, the probabilities give each word's own scores.
    unlinked = Chain.from_learned(learned | {"transitions": 0 * learned["transitions"]}, options)
    scores = np.split(np.log(unlinked.predict(tested, [])), np.cumsum(task.sizes(tested))[:-1])
    links = np.exp(options["sharpness"] * learned["transitions"].astype(np.float64))
    whole = np.concatenate(
        [forward_backward(own, [links] * (len(own) - 1), options["opens"]) for own in scores]
    )
    truth, moved = list(map(task.class_of, chain(*gold[-TESTED:]))), np.abs(pruned - whole)
    figures = {
        "Probability moved between tags, mean for a word": moved.sum(axis=1).mean() / 2,
        "Largest change in any probability": moved.max(),
        "Words whose likeliest tag changes": np.mean(pruned.argmax(axis=1) != whole.argmax(axis=1)),
        "Accuracy, pruned": np.mean(pruned.argmax(axis=1) == truth),
        "Accuracy, whole": np.mean(whole.argmax(axis=1) == truth),
    }
    print("| Figure | Measured |\n| --- | --- |")
    for name, figure in figures.items():
        print(f"| {name} | {figure:.2%} |")


if __name__ == "__main__":
    main()
