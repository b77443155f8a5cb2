import math

import numpy as np
import pytest

from cascadegate.learning.calibration import Calibration
from cascadegate.learning.lesson import Forecast


def corrected(calibration: Calibration, log_odds: float) -> float:
    top = 1 / (1 + math.exp(-log_odds))
    return float(calibration.apply(np.array([top, 1 - top]), Forecast(0, log_odds, False))[0])


def test_overconfidence_is_corrected_from_a_sample_that_a_gate_chose() -> None:
    random = np.random.default_rng(0)
    claims = random.uniform(0, 6, 12_000)
    agreed = random.random(len(claims)) < 1 / (1 + np.exp(-claims / 2))
    labelled = (claims < 2) | (random.random(len(claims)) < 0.1)
    calibration = Calibration(
        [(Forecast(0, claim, False), bool(ok)) for claim, ok in zip(claims[labelled], agreed[labelled], strict=True)]
    )
    for claim in (1, 3, 5):
        assert corrected(calibration, claim) == pytest.approx(1 / (1 + math.exp(-claim / 2)), abs=0.04)


def test_without_a_record_no_claim_is_raised() -> None:
    for claim in (0.5, 2, 8):
        assert 0.5 < corrected(Calibration([]), claim) <= 1 / (1 + math.exp(-claim)) + 1e-9


@pytest.mark.parametrize("agreed", [True, False])
def test_the_options_keep_their_order_and_their_sum(agreed: bool) -> None:
    forecast = Forecast(1, 0.0, False)
    moved = Calibration([(forecast, agreed)] * 500).apply(np.array([0.45, 0.5, 0.05]), forecast)
    assert moved.argsort().tolist() == [2, 0, 1]
    assert moved.sum() == pytest.approx(1)
    assert moved[1] > 0.9 if agreed else moved[1] < 0.4
