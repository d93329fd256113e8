import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import labelworth as lw
from labelworth import exact
from labelworth.models import Parzen
from labelworth.strategies.evsi.look_ahead import depths
from tests.learner.samples import taught


def one_sided(miss, sample=0, **options):
    """A learner for which wrongly deciding "a" costs `miss`, and wrongly deciding "b" costs one."""
    rng = np.random.default_rng(sample)
    rows = rng.normal(size=(80, 2))
    gold = np.where(rows[:, 0] + rng.normal(size=80) > 0, "a", "b")
    utility = lw.Utility.from_costs([[0, 1], [miss, 0]], ["a", "b"])
    learner = lw.Learner(rows, task="table", labels=["a", "b"], utility=utility, **options)
    for index in range(10):
        learner.teach(index, gold[index])
    return learner


def test_by_default_it_looks_further_where_one_label_changes_nothing():
    """Four labels do not always change a decision either."""
    found = 0
    for sample in range(48):
        miss = next(m for m in np.geomspace(2, 1e6, 120) if not one_sided(m, sample).values().any())
        assert one_sided(miss, sample, look_ahead=1).query()[0].value == 0
        found += one_sided(miss, sample).query()[0].value > 0
    assert found >= 12


def test_where_no_plan_finds_anything_file_order_does_not_decide():
    queries = one_sided(1e12).query(4)
    assert [query.value for query in queries] == [0] * 4
    assert [query.index for query in queries] != [10, 11, 12, 13]


def test_on_a_small_parzen_pool_the_plan_is_the_exact_one():
    rows = np.array([[0.0], [0.4], [1.0], [1.5], [2.2], [3.0]])
    learner = lw.Learner(
        rows, task="table", labels=["a", "b"], model=Parzen(gamma=1, prior=0.5), look_ahead=2
    )
    learner.teach(0, "a")
    kernel = np.exp(-((rows - rows.T) ** 2))
    belief = exact.Dirichlet(np.full((6, 2), 0.5), ["a", "b"], kernel=kernel).observe({0: "a"})
    plan = exact.evsi(belief, look_ahead=2, pool=range(1, 6), uses=6, repeats=False)
    (query,) = learner.query()
    assert plan.values[query.index - 1] == pytest.approx(plan.value)
    assert query.value == pytest.approx(plan.value / 2)


@pytest.mark.parametrize(
    ("task", "model"),
    [("tagging", None), ("text", None), ("table", RandomForestClassifier(10))],
)
def test_a_batch_can_be_planned_ahead_on_any_model(task, model):
    learner, _, _ = taught(task, count=20, labelled=6, look_ahead=2, model=model)
    queries = learner.query(30)
    assert sorted(query.index for query in queries) == list(range(6, 20))
    assert queries[0].value > 0


def test_many_classes_are_not_planned_for_unasked():
    assert depths(11, None)
    assert not depths(12, None)
