"""The real tracker against figures from an independent simulation with a fine grid."""

import math
import runpy
import sys
from pathlib import Path

import pytest

from streamtrack import Model, Tracker
from streamtrack.evaluation import FixedGain, evaluate_simulated

# (drift, epsilon, level): mean errors of raw, clock, eta* and confidence 0.5; confidence 0.95's early and delay
REFERENCE = {
    (1, 1, 100): (7.98, 7.98, 5.66, 5.66, 0.043, 12.2),
    (0.5, 2, 50): (30.97, 15.88, 14.23, 14.21, 0.048, 32.2),
    (0.2, 1, 10): (25.56, 25.80, 18.99, 18.57, 0.048, 48.4),
    (0.1, 1, 5): (43.55, 44.17, 33.90, 31.66, 0.050, 95.6),
    (0.05, 2, 2): (88.03, 57.43, 56.85, 46.29, 0.051, 178.4),
}
REFERENCE_RUNS = 40_000


@pytest.mark.parametrize("runs", [300, pytest.param(6000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("setting", REFERENCE)
def test_reference_table(setting, runs):
    drift, epsilon, level = setting
    model = Model.standard(drift, epsilon)
    rules = {
        "raw": FixedGain(1),
        "clock": FixedGain(0, model),
        "eta*": Tracker(level, model=model),
        "median": Tracker(level, model=model, confidence=0.5),
        "sure": Tracker(level, model=model, confidence=0.95),
    }
    *scores, sure = evaluate_simulated(rules, model, above=level, runs=runs, workers=1).values()
    *errors, early, delay = REFERENCE[setting]
    three_combined = 3 * math.sqrt(1 / runs + 1 / REFERENCE_RUNS)
    for score, error in zip(scores, errors, strict=True):
        assert score.censored == score.misses == 0
        assert score.mae == pytest.approx(error, abs=three_combined * abs(score.errors).std())
    assert sure.early == pytest.approx(early, abs=three_combined * math.sqrt(early * (1 - early)))
    assert sure.delay == pytest.approx(delay, abs=three_combined * sure.errors.clip(0).std())


def test_the_median_rule_beats_eta_star_at_a_near_level():
    model = Model.standard(0.05, 2)
    rules = {"eta*": Tracker(2, model=model), "median": Tracker(2, model=model, confidence=0.5)}
    result = evaluate_simulated(rules, model, above=2, runs=1500, workers=1)
    gain = abs(result["eta*"].errors) - abs(result["median"].errors)
    assert gain.mean() == pytest.approx(56.85 - 46.29, abs=3.1 * gain.std() / math.sqrt(len(gain)))
    assert gain.mean() > 0.1 * result["eta*"].mae


def test_the_example_prints_the_table(monkeypatch, capsys):
    script = Path(__file__).parents[2] / "examples" / "optimal_rule.py"
    monkeypatch.setattr(sys, "argv", [script.name, "--runs", "10"])
    runpy.run_path(str(script), run_name="__main__")
    assert [line.count("±") for line in capsys.readouterr().out.splitlines()] == [0, 0, 4, 4, 4, 4, 4]
