"""Numbers from sources that are biased, scattered or random."""

import numpy as np
import pytest

import labelworth as lw

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(260, 3))
TRUTH = 500 + 20 * ROWS[:, 0] + RNG.normal(0, 15, 260)
BIASED = 0.8 * TRUTH + 130 + RNG.normal(0, 8, 260)


def learner_of(goal="labels", price=0.02, **noisy):
    sources = {name: lw.Source(lw.PerItem(price), 0.7, repeats) for name, repeats in noisy.items()}
    sources["expert"] = lw.Source(lw.PerItem(1))
    return lw.Learner(ROWS[:200], "table", None, answer="number", sources=sources, goal=goal)


def error(predicted, truth=TRUTH):
    return np.mean((np.array(predicted) - truth[: len(predicted)]) ** 2)


def test_a_sources_bias_is_learned_from_a_few_exact_labels_and_taken_out():
    learner, alone = learner_of(model=1), learner_of()
    for index in range(200):
        learner.observe(index, BIASED[index], "model")
    assert np.mean(learner.predict()) == pytest.approx(BIASED[:200].mean(), abs=2)
    for index in range(20):
        learner.observe(index, TRUTH[index], "expert")
        alone.observe(index, TRUTH[index], "expert")
    found = learner.reliability()["model"]
    assert found.bias == pytest.approx(30, abs=5)
    assert found.low < np.corrcoef(TRUTH, BIASED)[0, 1] < found.high < 1
    assert error(learner.predict()) < min(error(alone.predict()) / 2, error(BIASED) / 8)
    low, high = learner.predict_interval()[20:].T
    assert np.mean((low < TRUTH[20:200]) & (TRUTH[20:200] < high)) == pytest.approx(0.9, abs=0.07)
    finals = learner.final_labels()
    assert (finals[0].label, finals[0].origin, finals[0].probability) == (TRUTH[0], "exact", 1)
    assert (finals[50].origin, finals[50].sources) == ("answers", ("model",))


def test_outliers_that_checks_have_found_count_in_a_source_s_correlation():
    learner, answers = learner_of(model=1), BIASED[:200] + 300 * (np.arange(200) % 40 == 0)
    for index, answer in enumerate(answers):
        learner.observe(index, answer, "model")
    learner.teach_all({index: TRUTH[index] for index in range(0, 200, 4)})
    truth = np.corrcoef(TRUTH[:200], answers)[0, 1]
    assert learner.reliability()["model"].accuracy == pytest.approx(truth, abs=0.1)


def test_answers_alone_teach_the_model_of_new_items():
    learner = learner_of("model", model=1)
    for index in range(200):
        learner.observe(index, TRUTH[index] + BIASED[index] % 1 * 40 - 20, "model")
    assert error(learner.predict(ROWS[200:]), TRUTH[200:]) < 1.5 * 15**2 < TRUTH.var()


def test_careless_and_generous_workers_are_told_from_the_rest():
    learner, rng = learner_of(crowd=4), np.random.default_rng(1)
    errors = {"a": (0, 6), "b": (0, 6), "careless": (0, 40), "generous": (20, 6)}
    said = {name: TRUTH[:200] + rng.normal(*error, 200) for name, error in errors.items()}
    for name, answers in said.items():
        for index, answer in enumerate(answers):
            learner.observe(index, answer, "crowd", worker=name)
    workers = learner.reliability()["crowd"].workers
    assert workers["careless"].high < workers["a"].low
    assert workers["generous"].bias - workers["a"].bias == pytest.approx(20, abs=3)
    assert error(learner.predict()) < 0.6 * error(np.mean(list(said.values()), axis=0))


@pytest.mark.parametrize("goal", ["model", "labels"])
def test_a_cheap_source_is_bought_until_it_proves_random(goal):
    learner = learner_of(goal, junk=1)
    assert {query.source for query in learner.query(10)} == {"junk"}
    assert learner_of(goal, price=1, junk=1).query()[0].source == "expert"
    for index, answer in enumerate(np.random.default_rng(2).permutation(TRUTH)[:150]):
        learner.observe(index, answer, "junk")
    for index in range(110):
        learner.observe(index, TRUTH[index], "expert")
    assert learner.reliability()["junk"].random
    assert {query.source for query in learner.query(10)} == {"expert"}
