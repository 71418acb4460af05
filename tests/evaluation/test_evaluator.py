import math
import os
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest
from scipy import stats

from streamtrack import InputError, Model, Tracker
from streamtrack.evaluation import (
    Debounce,
    Ewma,
    FixedGain,
    Limit,
    Rule,
    baselines,
    evaluate_recorded,
    evaluate_simulated,
    parallel,
    recording,
)
from streamtrack.evaluation.rules import DetectorRule
from streamtrack.evaluation.runs import Run
from streamtrack.evaluation.simulation import Process, Walk, join
from streamtrack.evaluation.trials import Trial

STANDARD = Model.standard(1, 1)
RAW = {"raw": FixedGain(1)}
EXACT = Model(drift=0, volatility=1, noise=0)

# At level 5: 2 early with an extra alarm; 1 late; missed, so 2 late; no crossing but an alarm; nothing at all.
UNITS = {
    "early": ([0, 6, 0, 6], [0, 1, 2, 5]),
    "late": ([0, 0, 5, 5], [0, 5, 5, 5]),
    "missed": ([0, 0, 0, math.nan], [0, 0, 7, 7]),
    "false": ([0, 9, 0, 0], [0, 0, 0, math.nan]),
    "quiet": ([0, 0, 0, 0], [0, 0, 0, 0]),
}


def units(times=None):
    readings, reference = np.concatenate(list(UNITS.values()), axis=1)
    return recording(readings, reference, times and times * len(UNITS), np.repeat(list(UNITS), 4))


class Periodic:
    def __init__(self):
        self.seen = 0

    def update(self, y):
        self.seen += 1
        return self.seen % 100 == 0


def test_every_figure_of_a_small_recording():
    result = evaluate_recorded(RAW, units(), above=5)
    assert result["raw"].to_dict() == pytest.approx(
        {"setting": "", "mae": 5 / 3, "standard_error": 1 / 3, "bias": 1 / 3, "median": 2, "p90": 2, "p99": 2}
        | {"early": 1 / 3, "delay": 1, "runs": 5, "crossed": 3, "censored": 2, "misses": 1, "false_alarms": 1}
        | {"extra": 1}
    )
    assert result["raw"].within(1) == pytest.approx(1 / 3)
    assert "2 of 5" in result.notes[0]
    assert "miss" in result.notes[1]


def test_errors_in_time_with_dates():
    times = [datetime(2026, 1, 1, 0, 0, 0, 123456, UTC) + timedelta(hours=hours) for hours in (0, 1, 3, 6)]
    rules = RAW | {"tracker": partial(Tracker, model=EXACT)}
    result = evaluate_recorded(rules, units(times), above=5, errors_in="time", time_unit=timedelta(hours=1))
    assert result["raw"].errors[:3] == pytest.approx([-5, 2, 5])
    assert result["tracker"].errors[:3] == pytest.approx([-5, 2, 5])
    assert evaluate_recorded(rules, units(times), above=5)["tracker"].errors[:3].tolist() == [-2, 1, 2]


def test_rows_out_of_order_are_sorted_and_noted():
    result = evaluate_recorded(RAW, recording([9, 9, 0], [9, 0, 0], [3, 2, 1]), above=5)
    assert result["raw"].bias == -1
    assert "stepped back" in result.notes[0]


def test_levels_of_one_run_do_not_count_as_independent():
    one = evaluate_recorded(RAW, units(), above=5)["raw"]
    three = evaluate_recorded(RAW, units(), above=[4.8, 4.9, 5])["raw"]
    assert three.runs == 15
    assert three.standard_error == pytest.approx(one.standard_error)


def test_results_become_data_frames():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    result = evaluate_recorded(baselines(), units(), above=5, below=-1)
    assert result.to_frame().loc["raw", "misses"] == 1
    assert pl.DataFrame(result.to_dicts())["rule"].to_list() == ["raw", "debounce", "ewma"]
    cases = pd.DataFrame(result.case_columns()).set_index(["key", "side"])
    assert cases.loc[("late", "above"), "raw error"] == 1


def test_blind_firing_scores_badly():
    result = evaluate_simulated({"blind": Periodic, "copied": Periodic()} | RAW, STANDARD, above=1000, runs=30)
    assert result["blind"].mae == result["copied"].mae > 20 * result["raw"].mae
    assert result["blind"].early == 1
    assert result["blind"].extra >= 8 * 30


def test_a_rule_that_never_fires_is_counted():
    score = evaluate_simulated({"": Tracker(1e9, model=STANDARD)}, STANDARD, above=10, runs=20, steps=500)[""]
    assert score.misses == 20
    assert score.mae == pytest.approx(501 - score.cases.crossings.mean())


def test_foreign_detectors_get_what_their_update_takes():
    class Timed:
        def __init__(self, above):
            self.above = above

        def update(self, y, t):
            return {"at": t} if y >= self.above and t >= 30 else None

    class Weighted:
        def update(self, y, weight=1):
            self.drift_detected = y * weight >= 6
            return self

        drift_detected = False

    result = evaluate_recorded({"timed": Timed, "weighted": Weighted}, units([10, 20, 30, 40]), above=5)
    assert result["timed"].alarms.tolist() == [3, 2, math.inf, math.inf, math.inf]
    assert result["weighted"].alarms.tolist() == [1, math.inf, math.inf, 1, math.inf]


def test_a_river_detector():
    drift = pytest.importorskip("river.drift")
    step = np.repeat([0.0, 10.0], 200)
    readings = step + np.random.default_rng(0).normal(0, 0.1, 400)
    assert 0 <= evaluate_recorded({"": drift.PageHinkley}, recording(readings, step), above=5)[""].bias < 10


@pytest.mark.parametrize("drift", [0, -0.05])
def test_no_drift_gives_quantiles_and_no_mean(drift):
    model = Model.standard(drift, 1, wiener=True)
    result = evaluate_simulated({"": Tracker(5, model=model)}, model, above=5, runs=500, steps=400)
    score = result[""]
    assert math.isnan(score.mae)
    assert math.isnan(score.bias)
    assert score.quantile(0.05) < score.quantile(0.15) < score.p99 == math.inf
    crossed = stats.norm.sf((5 - 400 * drift) / 20) + math.exp(10 * drift) * stats.norm.sf((5 + 400 * drift) / 20)
    assert score.censored == pytest.approx(500 * (1 - crossed), abs=3.5 * math.sqrt(500 * crossed * (1 - crossed)))
    assert "no mean" in result.notes[0]


def test_a_faint_drift_needs_no_long_run():
    result = evaluate_simulated(RAW, Model.standard(1e-9, 0.1), above=0.1, runs=5)
    assert result["raw"].crossed == 5


@pytest.mark.parametrize(
    ("model", "level"),
    [
        (Model.standard(1, 1), {"above": 4000}),
        (Model(-2, 1, 6, 0.5, start=50, wiener=True), {"below": -8000}),
    ],
)
@pytest.mark.parametrize("runs", [400, pytest.param(8000, marks=pytest.mark.slow)])
def test_skipping_keeps_the_distribution(model, level, runs):
    rules = RAW | {"tracker": Tracker(**level, model=model), "ewma": Ewma(0.06), "debounce": Debounce(3)}
    skipped = evaluate_simulated(rules, model, **level, runs=runs, workers=1)
    whole = evaluate_simulated(rules, model, **level, runs=runs, workers=1, skip=False, seed=1)
    assert stats.ks_2samp(skipped.cases.crossings, whole.cases.crossings).pvalue > 0.001
    for name in rules:
        assert stats.ks_2samp(skipped[name].errors, whole[name].errors).pvalue > 0.001


@pytest.mark.parametrize("settings", [{}, {"confidence": 0.95}, {"confidence": 0.05}, {"lead": 300}, None])
@pytest.mark.parametrize("model", [STANDARD, Model(1, 0.3, 8, 0.2, start=0)])
def test_a_rule_fires_alike_with_and_without_the_rows_it_may_skip(model, settings):
    process, limit = Process(model), Limit(6000)
    rule = Ewma(0.02) if settings is None else DetectorRule("", Tracker(6000, model=model, **settings), [limit])
    trial = Trial(process, limit, [rule], None, skip=True)
    for number in range(3):
        skipped = trial._approach(Walk(process, 0, number)).skipped
        assert skipped > 4000
        walk = Walk(process, 1, number)
        whole = join(walk.here(), walk.advance(6800))
        rows = np.r_[0, skipped + 1 : 6801]
        part = Run(whole.times[rows], whole.readings[rows], whole.hidden[rows], skipped=skipped)
        assert abs(rule.alarms(part, limit)[0] - rule.alarms(whole, limit)[0]) <= 1


def test_nothing_is_skipped_for_a_rule_that_could_notice():
    class Counting(Rule):
        def alarms(self, run, limit):
            assert not run.skipped
            return run.times[limit.past(run.readings) >= 0]

    assert evaluate_simulated(RAW | {"": Counting()}, STANDARD, above=5000, runs=2)[""].crossed == 2
    others = [Tracker(5000, model=Model.standard(1, 2)), Tracker(4000, model=STANDARD), Periodic()]
    assert not any(DetectorRule("", other, [Limit(5000)]).reach(Process(STANDARD), Limit(5000)) for other in others)


@pytest.mark.parametrize("forks", [parallel.FORKS, pytest.param(False, marks=pytest.mark.slow)])
def test_the_result_does_not_depend_on_the_workers(monkeypatch, forks):
    monkeypatch.setattr(parallel, "FORKS", forks)
    monkeypatch.setattr(parallel, "WORTH_SHARING", 0)
    monkeypatch.setattr(parallel, "SECONDS_A_TASK", 1e-4)
    assert not forks or set(parallel.in_order(lambda _: os.getpid(), 3000, 2)) - {os.getpid()}
    rules = {"tracker": partial(Tracker, model=STANDARD), **baselines(STANDARD)}
    one, three = (evaluate_simulated(rules, STANDARD, above=[50, 1e6], runs=40, workers=n) for n in (1, 3))
    assert one.to_dicts() == three.to_dicts()
    assert np.array_equal(one["tracker"].errors, three["tracker"].errors)


def test_errors_in_readings_are_errors_in_time_over_dt():
    time, readings = (
        evaluate_simulated(RAW, STANDARD, above=20, dt=0.1, runs=20, errors_in=unit) for unit in ("time", "readings")
    )
    assert time["raw"].errors == pytest.approx(0.1 * readings["raw"].errors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate_simulated(RAW, STANDARD), "needs a level"),
        (lambda: evaluate_simulated({}, STANDARD, above=1), "dictionary"),
        (lambda: evaluate_simulated({"x": 3}, STANDARD, above=1), "update method"),
        (lambda: evaluate_simulated(RAW, STANDARD, above=1, runs=10**12), "runs must be at most"),
        (lambda: evaluate_simulated(RAW, STANDARD, above=1e30), "steps away"),
        (lambda: evaluate_simulated({"": Periodic}, STANDARD, above=1e9), "cannot be skipped"),
        (lambda: evaluate_simulated({"": Tracker(1, model=STANDARD)}, STANDARD, above=[1, 2]), "one level"),
        (lambda: evaluate_recorded(RAW, recording([1], None), above=1), "needs a reference"),
        (lambda: evaluate_recorded(RAW, recording([], []), above=1), "no readings"),
        (lambda: recording([1, 2], [1]), "differ in length"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
