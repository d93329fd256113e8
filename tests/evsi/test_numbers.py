import numpy as np
import pytest

from labelworth import NumberLoss
from tests.reference import number as reference

BELIEFS = np.array([[0.3, 1.0], [1.4, 0.5], [-2.0, 3.0]])
WEIGHTS = np.array([0.5, 0.3, 0.2])
MOVES = np.array([[0.6, -0.1, 2.8], [0.0, 0.45, 0.02]], dtype=np.float32)


def made(loss, too_high, too_low):
    shape = {"loss": loss} if isinstance(loss, str) else {"threshold": loss}
    return NumberLoss(**shape, too_high=too_high, too_low=too_low)


@pytest.mark.parametrize("costs", [(1, 1), (0.5, 4)])
@pytest.mark.parametrize("loss", ["squared", "absolute", 1.0, -0.5])
def test_risks_and_gains_match_the_reference(loss, costs):
    kernel = made(loss, *costs).kernel
    risks = [reference.risk(*belief, loss, *costs) for belief in BELIEFS.tolist()]
    assert kernel.risks(BELIEFS) == pytest.approx(risks, rel=1e-4)
    for row, found in zip(MOVES.tolist(), kernel.gains(BELIEFS, WEIGHTS, MOVES), strict=True):
        pairs = zip(BELIEFS.tolist(), row, strict=True)
        gains = [reference.gain(*belief, move, loss, *costs) for belief, move in pairs]
        assert found == pytest.approx(WEIGHTS @ gains, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(("loss", "power"), [("squared", 2), ("absolute", 1)])
def test_unequal_costs_move_the_estimate(loss, power):
    best, _ = reference.best_estimate(-2.0, 3.0, power, 0.5, 4)
    assert best > -1
    assert made(loss, 0.5, 4).estimates(BELIEFS)[2] == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("loss", ["squared", "absolute", 1.0])
def test_a_label_that_tells_all_saves_the_whole_risk_and_no_more(loss):
    kernel = made(loss, 1, 3).kernel
    everything = np.float32([BELIEFS[:, 1], 9 * BELIEFS[:, 1], 0 * BELIEFS[:, 1]])
    whole = WEIGHTS @ kernel.risks(BELIEFS)
    assert kernel.gains(BELIEFS, WEIGHTS, everything) == pytest.approx([whole, whole, 0], rel=2e-3)


@pytest.mark.parametrize(
    ("beliefs", "moves", "message"),
    [
        (BELIEFS * [1, 0], MOVES, "deviation above zero"),
        (BELIEFS, MOVES * np.float32("nan"), "moves must be finite"),
        (BELIEFS, MOVES[:, :2].copy(), "needs 3 columns"),
        (BELIEFS[:2], MOVES, "weights holds 3"),
    ],
)
def test_bad_arrays_are_refused(beliefs, moves, message):
    with pytest.raises(ValueError, match=message):
        NumberLoss().kernel.gains(beliefs, WEIGHTS, moves)
