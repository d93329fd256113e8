import numpy as np
import pytest

import labelworth as lw
from labelworth.evaluation.forecast import TRENDS, extrapolate, forecast, slope_of
from labelworth.evaluation.sampling import NEVER, Draw, Sample

EFFORT = np.geomspace(100, 300, 5)


def power_law(effort, floor=0.1):
    return floor + 0.1 * (effort / 300) ** -0.9


def growth_to(losses, goal, most=100, sd=0):
    fall = np.log(losses[-1] / goal)
    return extrapolate(fall, sd, slope_of(EFFORT, losses), most, TRENDS["test file"])


@pytest.mark.parametrize("growth", [1.5, 2.5, 4])
def test_the_range_holds_the_true_need_of_a_power_law(growth):
    found = growth_to(power_law(EFFORT), power_law(300 * growth))
    assert found.low < growth < found.high


def test_a_flat_curve_or_a_small_pool_puts_a_target_out_of_reach():
    steep = 0.2 * (EFFORT / 300) ** -0.9
    assert growth_to(steep, 0.1).reachable > 0.6
    assert growth_to(steep, 0.1, most=1.2).reachable < 0.05
    assert growth_to(np.full(5, 0.2), 0.1, most=10).reachable < 0.2
    assert growth_to(steep, 1e-18, most=1e6).reachable == 0


def test_uncertainty_about_the_level_widens_the_range_as_far_as_it_must():
    sure, unsure = (growth_to(power_law(EFFORT), 0.14, sd=sd) for sd in (0, 0.5))
    assert unsure.high / unsure.low > max(sure.high / sure.low, 3)


@pytest.fixture
def tagger(sentences):
    items, gold = sentences
    learner = lw.Learner(items[:100], "tagging", ["ADJ", "DET", "NOUN", "VERB"])
    for index in range(15):
        # Few enough words that there is still something to learn.
        learner.teach(index, [*gold[index][:2], *[None] * (len(gold[index]) - 2)])
    return learner


def test_a_forecast_gives_the_work_in_each_unit_of_pay(tagger, sentences):
    items, gold = sentences
    words, before = np.array([len(item) for item in items[:100]]), tagger.labelled

    def ask(target):
        return forecast(tagger, range(15), words, target, test=(items[100:], gold[100:]))

    reached = ask(0.01)
    assert (reached.verdict, reached.basis, reached.effort) == ("reached", "test file", {})
    near, far = (ask(reached.now + share * (1 - reached.now)) for share in (0.05, 0.2))
    assert near.effort["item"][1] < far.effort["item"][1]
    assert far.effort["word"] == pytest.approx(2 * np.array(far.effort["item"]))
    assert far.effort["hour"][0] > far.effort["item"][0] * (12.57 + 2 * 3.795) / 3600
    assert ask(1.0).verdict == "out of reach"
    assert tagger.labelled == before


def test_a_target_is_reached_only_on_evidence(rows):
    items, gold = rows
    learner = lw.Learner(items, "table", list("abc"))
    for index in range(30):
        learner.teach(index, gold[index])

    def ask(target, audited=0, **more):
        # The rows are in random order, so the next ones are a plain random sample of the rest.
        draws = [Draw(at, 1 / (240 - at), 240 - at, 240) for at in range(30, 30 + audited)]
        for each in draws:
            learner.teach(each.item, gold[each.item])
        sample = Sample(draws, np.where(np.arange(240) < 30, 0, NEVER))
        return forecast(learner, list(learner.labelled), None, target, sample=sample, **more)

    unproven = ask(0.6)
    assert (unproven.basis, unproven.verdict, unproven.interval) == ("model", "within reach", None)
    assert unproven.now > 0.6
    assert unproven.effort["item"][0] == 0
    assert ask(0.6, test=(items[:4], gold[:4])).verdict == "within reach"
    assert ask(0.6, 8).verdict == "within reach"
    proven = ask(0.6, unproven.audit_needed + 10)
    assert (proven.basis, proven.verdict) == ("audit", "reached")
    assert proven.now == pytest.approx(np.mean(np.equal(learner.predict(), gold)), abs=0.08)
    assert ask(proven.now - 0.005, unproven.audit_needed + 10).verdict != "reached"


def test_a_utility_of_gains_forecasts_as_the_same_losses_do(rows):
    items, gold = rows

    def ask(shift):
        utility = lw.Utility(np.eye(3) - 1 + shift, list("abc"))
        learner = lw.Learner(items[:120], "table", list("abc"), utility=utility)
        for index in range(15):
            learner.teach(index, gold[index])
        test = (items[120:], gold[120:])
        now = forecast(learner, range(15), None, -9, "utility", test=test).now
        return forecast(learner, range(15), None, now + 0.01, "utility", test=test)

    assert set(ask(0).effort) == {"item", "hour"}
    assert ask(5).effort == ask(0).effort


def test_too_few_labels_are_refused(tagger):
    with pytest.raises(lw.InputError, match="at least 15"):
        forecast(tagger, range(5), None, 0.9)
