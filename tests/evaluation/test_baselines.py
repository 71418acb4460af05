import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import InputError, Model, Tracker
from streamtrack.evaluation import (
    Debounce,
    Ewma,
    FixedGain,
    Limit,
    Run,
    baselines,
    evaluate_recorded,
    evaluate_simulated,
    recording,
)

READINGS = st.lists(st.sampled_from([-3.0, -1.0, 0.0, 1.0, 2.0, math.nan]), max_size=40)
SIGNS = st.sampled_from([1, -1])


def alarms(rule, ys, sign):
    return rule.alarms(Run(np.arange(len(ys), dtype=float), np.array(ys), np.zeros(len(ys))), Limit(0, sign)).tolist()


@given(READINGS, st.integers(1, 4), SIGNS)
def test_debounce_against_a_loop(ys, readings, sign):
    expected, streak = [], 0
    for t, y in enumerate(ys):
        if not math.isnan(y):
            streak = streak + 1 if sign * y >= 0 else 0
            expected += [t] * (streak == readings)
    assert alarms(Debounce(readings), ys, sign) == expected
    assert alarms(Debounce(1), ys, sign) == alarms(FixedGain(1), ys, sign)


@given(READINGS, st.sampled_from([0.25, 0.5, 1]), SIGNS)
def test_ewma_against_a_loop(ys, weight, sign):
    expected, average, was = [], None, False
    for t, y in enumerate(ys):
        if not math.isnan(y):
            average = y if average is None else weight * y + (1 - weight) * average
            expected += [t] * (sign * average >= 0 and not was)
            was = sign * average >= 0
    assert alarms(Ewma(weight), ys, sign) == expected


def test_the_best_gain_is_the_tracker_and_gain_zero_the_clock():
    model = Model.standard(0.3, 0.5)
    rules = {"tracker": Tracker(20, model=model), "best": FixedGain(0.8, model), "clock": FixedGain(0, model)}
    result = evaluate_simulated(rules, model, above=20, runs=100)
    assert np.array_equal(result["tracker"].alarms, result["best"].alarms)
    assert set(result["clock"].alarms) == {math.ceil(20 / 0.3)}


def test_tuning_picks_the_best_of_the_grid():
    model, grid = Model(1, 1, 10, start=0), baselines()["ewma"]
    rules = {"tuned": grid} | {rule.weight: rule for rule in grid.candidates}
    result = evaluate_simulated(rules, model, above=200, runs=150)
    assert result["tuned"].mae == min(score.mae for score in result.values())
    assert result["tuned"].mae == pytest.approx(3.11, abs=3.2 * result["tuned"].standard_error)
    later = evaluate_simulated({"tuned": grid}, model, above=200, runs=200, tune_runs=150)
    assert later["tuned"].rule == result["tuned"].rule
    assert later["tuned"].runs == 200


@pytest.mark.parametrize(
    ("name", "levels", "crossings", "errors"),
    [
        ("turbofan_s11", {"above": [47.8, 47.9, 48.0]}, 150, (20.42, 4.83, 3.23)),
        ("turbofan_s4", {"above": [1417, 1420, 1423]}, 150, (32.71, 5.24, 3.26)),
        ("crack", {"above": [15, 20, 30]}, 102, (60.41, 12.03, 8.31)),
        ("battery_calce", {"below": [1.0, 0.95, 0.88, 0.77, 0.66]}, 15, (89.13, 8.13, 7.13)),
    ],
)
def test_baselines_on_public_recordings(public_data, name, levels, crossings, errors):
    with open(public_data / "scored" / f"{name}.csv") as file:
        units, *numbers = zip(*list(csv.reader(file))[1:], strict=True)
    times, readings, reference = np.array(numbers, dtype=float)
    result = evaluate_recorded(baselines(), recording(readings, reference, times, units), **levels)
    assert result["raw"].crossed == crossings
    assert [score.mae for score in result.values()] == pytest.approx(errors, abs=0.006)


@pytest.mark.parametrize("make", [lambda: Ewma(0), lambda: Ewma(2), lambda: Debounce(0), lambda: FixedGain(0.5)])
def test_impossible_settings(make):
    with pytest.raises(InputError):
        make()
