import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from streamtrack import InputError, Model, Tracker
from streamtrack.evaluation import FixedGain, evaluate_simulated
from streamtrack.theory import Setting, bounds, overshoot_bound


def spread(low, high):
    return st.floats(math.log10(low), math.log10(high)).map(lambda power: 10**power)


@pytest.mark.parametrize(
    ("setting", "lower", "best_n", "asymptotic", "upper", "wiener_upper"),
    [
        ((1, 1, 100), 0, None, 5.6419, 43.2276, 14.1160),
        ((1, 1, 1e4), 19.4636, 9274, 56.4190, 112.3279, 83.2163),
        ((1, 1, 1e6), 461.2344, 991036, 564.1896, 678.0418, 648.9301),
        ((2, 0.5, 1e6), 93.2114, 496810, 126.1566, 155.3012, 142.0904),
    ],
)
def test_reference_values(setting, lower, best_n, asymptotic, upper, wiener_upper):
    found = bounds(*setting)
    assert (found.lower, found.asymptotic, found.upper) == pytest.approx((lower, asymptotic, upper), abs=1e-4)
    assert found.best_n == best_n
    assert bounds(*setting, wiener=True).upper == pytest.approx(wiener_upper, abs=1e-4)


@given(spread(0.2, 30), spread(0.05, 20), spread(3, 5e4), st.booleans())
def test_lower_bound_is_the_best_over_every_n(s, e, steps, wiener):
    level, k = s * steps, e * e / (1 + e * e)
    n = np.arange(2 if wiener else 1, level / s)
    left = np.maximum(level - s * n, 0)
    values = (
        np.sqrt(2 * n * k / (np.pi * s**2))
        - (2 * n / (np.pi**3 * s**6)) ** 0.25
        - np.sqrt(2 * left / (np.pi * s**3))
        - (2 * n**1.5 + n / s + np.sqrt(n) * level / s) * np.sqrt(stats.norm.sf(left / np.sqrt(n)))
    )
    found = bounds(s, e, level, wiener).lower
    if wiener:  # n is real, so it does a little better than whole numbers
        assert max(values.max(), 0) - 1e-9 <= found <= max(values.max(), 0) + 0.05
    else:
        assert found == pytest.approx(max(values.max() - 2 - 6 / s, 0), abs=1e-9)


@given(spread(1e-20, 1e20), spread(1e-20, 1e20), spread(1e-20, 1e40), st.booleans())
def test_bounds_are_in_order_at_any_size(s, e, level, wiener):
    found = bounds(s, e, level, wiener)
    assert 0 <= found.lower <= found.asymptotic * (1 + 1e-12)
    assert found.asymptotic <= found.upper < math.inf


@pytest.mark.parametrize("wiener", [False, True])
def test_bounds_close_on_the_asymptote(wiener):
    found = [bounds(1, 1, level, wiener) for level in (1e4, 1e6, 1e9, 1e12)]
    ratios = [bound.upper / bound.lower for bound in found]
    assert ratios == sorted(ratios, reverse=True)
    assert ratios[-1] < 1.02
    assert [bound.asymptotic_applies for bound in found] == [False, True, True, True]


@given(spread(0.01, 100), spread(0.01, 100), spread(1e3, 1e12))
def test_regime_is_the_best_over_q(s, e, level):
    q, time, k = np.linspace(0.5, 1, 20001), level / s, e * e / (1 + e * e)
    best = min(np.minimum(s * time ** (q - 0.5), k * time ** (1 - q)).max(), s * level * k * k)
    assert bounds(s, e, level).regime == pytest.approx(best, rel=2e-3)


def test_wiener_lower_bound_scales_like_brownian_motion():
    """With s^7 it would not. The last term, which is not scale-free, is negligible at this n."""
    fine = Setting(1.5, 1, 4e6, wiener=True).lower_bound_at(np.array([2.4e6]))
    coarse = Setting(3, 1, 2e6, wiener=True).lower_bound_at(np.array([0.6e6]))
    assert fine == pytest.approx(4 * coarse, rel=1e-12)


def test_no_drift_gives_infinite_bounds():
    for drift in (0, -1):
        found = bounds(drift, 1, 10)
        assert found.lower == found.asymptotic == found.upper == math.inf
        assert Setting(drift, 1, 10).gain_bounds(1).upper == math.inf


def test_nothing_to_estimate_gives_zero():
    assert bounds(1, 0, 10).upper == bounds(0, 0, 10).upper == bounds(1, 1, 0).upper == 0


@pytest.mark.parametrize("wiener", [False, True])
@pytest.mark.parametrize("level", [1e2, 1e4, 1e6])
def test_measured_error_lies_between_the_bounds(level, wiener):
    model = Model.standard(1, 1, wiener)
    score = evaluate_simulated({"": Tracker(level, model=model)}, model, above=level, runs=600, workers=1)[""]
    found = bounds(1, 1, level, wiener)
    assert found.lower < score.mae < found.upper
    assert abs(score.mae - found.asymptotic) < 4 * score.standard_error


def test_every_gain_meets_its_asymptote_and_bounds():
    model, setting, gains = Model.standard(1, 0.8), Setting(1, 0.8, 1e4), (0, 0.3, 1 / 1.64, 1, 1.4)
    result = evaluate_simulated({c: FixedGain(c, model) for c in gains}, model, above=1e4, runs=1500, workers=1)
    for gain, score in result.items():
        found = setting.gain_bounds(gain)
        assert abs(score.mae - found.asymptotic) < 4 * score.standard_error
        assert score.mae < found.upper < 3 * found.asymptotic
        assert score.delay < found.delay
    assert min(result, key=lambda gain: result[gain].mae) == pytest.approx(setting.best_gain)
    assert setting.gain_bounds(setting.best_gain).asymptotic == pytest.approx(setting.bounds().asymptotic)


@pytest.mark.parametrize(("s", "level"), [(0.5, 20), (3, 300)])
def test_crossing_time_and_overshoot_meet_their_bounds(s, level):
    paths = np.random.default_rng(0).normal(s, 1, (5000, 400)).cumsum(axis=1)
    tau = (paths >= level).argmax(axis=1) + 1
    at = paths[np.arange(len(paths)), tau - 1]
    found = Setting(s, 1, level).crossing_bounds()
    assert found.mean_lower < tau.mean() < found.mean_upper
    assert np.maximum(level / s - tau, 0).mean() < np.maximum(tau - level / s, 0).mean() < found.one_sided
    assert np.abs(tau - level / s).mean() < found.deviation
    assert np.maximum(at - s * tau, 0).mean() < found.excess
    assert (at - level).mean() < found.overshoot
    assert ((at - level) ** 2).mean() < overshoot_bound(s, 2)


@pytest.mark.parametrize(("s", "p"), [(0, 1), (0.7, 1), (2, 2.5)])
def test_overshoot_bound_against_quadrature(s, p):
    moment = integrate.quad(lambda z: abs(z) ** (p + 2) * stats.norm.pdf(z, s), -15, 20, points=[0])[0]
    assert overshoot_bound(s, p) == pytest.approx(2 * (p + 2) / (p + 1) * moment / (1 + s * s))


def test_a_model_in_its_own_units_meets_its_bounds():
    model = Model(drift=-2e-3, volatility=0.01, noise=0, walk_noise=0.005, start=900)
    setting = Setting.of(model, below=-1100, dt=60)
    rules = {"": Tracker(below=-1100, model=model)}
    score = evaluate_simulated(rules, model, below=-1100, dt=60, runs=1000, workers=1)[""]
    assert setting.bounds().lower < score.mae < setting.bounds().upper
    assert abs(score.mae - setting.bounds().asymptotic) < 4 * score.standard_error
    assert setting.crossing_bounds().mean_lower == pytest.approx(1e6)


def test_sensor_needed_inverts_each_bound():
    model = Model(drift=3, volatility=2, noise=0, start=0)
    need = Setting.of(model, above=3e6).sensor_needed(250)
    assert 0 < need.sufficient < need.asymptotic < need.necessary < math.inf
    assert Setting.of(Model(3, 2, 0, need.sufficient, 0), above=3e6).guaranteed() == pytest.approx(250)
    for name, walk_noise in (("asymptotic", need.asymptotic), ("lower", need.necessary)):
        found = Setting.of(Model(3, 2, 0, walk_noise, 0), above=3e6).bounds()
        assert getattr(found, name) == pytest.approx(250)


def test_the_least_bound_and_the_clock_count():
    setting = Setting(1, 0.5, 1e4)
    assert (setting.bounds().upper, setting.least_upper()) == pytest.approx((75.77, 56.93), abs=0.01)
    assert setting.sensor_needed(100).sufficient == math.inf > setting.sensor_needed(80).sufficient


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--epsilon 0.5 --error 20", "your epsilon is 0.5; you need about 0.26"),
        ("--walk-noise 0.5 --error 20", "your walk noise is 0.5; you need about 0.26"),
        ("--epsilon 0.1 --error 50", "that is good enough"),
        ("--epsilon 0.5 --error 100", "you need no sensor"),
        ("--epsilon 0.5 --error 100 --wiener", "you need no sensor"),
    ],
)
def test_the_command_says_what_sensor_it_takes(cli, options, words):
    assert words in cli("bounds", "--drift", 1, "--above", 1e4, *options.split()).out


def test_sensor_needed_at_the_extremes():
    assert Setting(1, 1, 100).sensor_needed(1000).sufficient == math.inf
    assert Setting(1, 1, 100).sensor_needed(1).sufficient == 0
    assert Setting(0, 1, 100).sensor_needed(1000).necessary == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Setting.of(Model(1, 1, 0.5), above=9), "independent reading noise"),
        (lambda: Setting.of(Model(), above=9), "known drift"),
        (lambda: Setting.of(Model.standard()), "one level"),
        (lambda: Setting.of(Model.standard(), above=9, dt=0), "dt must be above 0"),
        (lambda: bounds(1, -1, 9), "epsilon must be at least 0"),
        (lambda: bounds(math.nan, 1, 9), "drift must be finite"),
        (lambda: bounds(1e-300, 1, 9), "drift must be 0 or at least"),
        (lambda: Setting(1, 1, 9).gain_bounds(-1), "gain must be at least 0"),
        (lambda: Setting(0, 1, 9).crossing_bounds(), "a drift toward it"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
