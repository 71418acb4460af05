from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import logsumexp, softmax

from streamtrack import InputError
from streamtrack.changepoint import Basis, Curve, Polynomial, locate

Y = [1.2, 0.4, 1.9, 0.8, 1.1, -0.3, 0.6, -0.9, 0.2, -0.4]
T = (np.arange(10) + 0.5) / 10


def step(n=200, k=80, size=2.0, seed=0):
    return np.random.default_rng(seed).normal(size=n) + size * (np.arange(n) >= k)


@pytest.mark.parametrize(
    ("before", "after", "sigma", "expected"),
    [
        (1, 0, 0.5, [5, 5.013979, 0.819566, 0.125, 0.127709, 0.5, 0.501398]),
        ("constant", 0, 0.5, [5, 5.028018, 0.789396, 0.135, 0.133396, 0.5832, 0.579472]),
        ("constant", "constant", 0.5, [5, 5.194709, 0.746998, 0.075, 0.084233, 0.596, 0.614632]),
        ("constant", "constant", None, [5, 5.198897, 0.490886, 0.075, 0.101785, 0.596, 0.623829]),
        ("line", "line", 0.5, [2, 3.819920, 0.490451, 0.071, 0.071, 0.621095, 0.695001]),
        ("line", "line", None, [2, 4.327189, 0.378369, 0.071, 0.071, 0.621095, 0.852000]),
    ],
)
def test_exact_values(before, after, sigma, expected):
    change = locate(Y, sigma, t=T, before=before, after=after)
    weighted, energy = change.integral(lambda t: t), change.energy()
    found = [change.mle, change.bayes, change.posterior.max(), weighted.mle, weighted.bayes, energy.mle, energy.bayes]
    assert found == pytest.approx(expected, abs=1e-6)
    drawn = change.functional(lambda t, f: np.mean(f * f), draws=1000)
    assert drawn.mle == pytest.approx(energy.mle)
    assert abs(drawn.bayes - energy.bayes) < 4 * drawn.error < 0.1


SEGMENTS = {
    "known": (np.cos, lambda t: (np.cos(t), np.empty((len(t), 0)))),
    "constant": ("constant", lambda t: (0 * t, np.vander(t, 1))),
    "line": ("line", lambda t: (0 * t, np.vander(t, 2))),
    "parabola": (Polynomial(2), lambda t: (0 * t, np.vander(t, 3))),
    "wave": (Basis(np.sin, np.cos, known=np.sqrt), lambda t: (np.sqrt(t), np.column_stack([np.sin(t), np.cos(t)]))),
}


@given(
    st.sampled_from(list(SEGMENTS)), st.sampled_from(list(SEGMENTS)), st.sampled_from([None, 0.7]), st.integers(0, 99)
)
def test_posterior_equals_brute_force_with_gaps_uneven_times_and_a_prior(before, after, sigma, seed):
    rng = np.random.default_rng(seed)
    n = 24
    t, y, prior = np.cumsum(rng.uniform(0.3, 1, n)), step(n, 10, 1, seed), rng.uniform(0.1, 1, n - 1)
    y[rng.choice(n, 3)] = np.nan
    seen = ~np.isnan(y)
    logs, misfits = np.full(n, -np.inf), np.full(n, np.inf)
    for k in range(1, n):
        parts = [(before, seen & (np.arange(n) < k)), (after, seen & (np.arange(n) >= k))]
        designs = [(y[rows], *SEGMENTS[name][1](t[rows])) for name, rows in parts]
        if all(len(x) >= max(x.shape[1], 1) for _, _, x in designs):
            misfits[k] = sum(np.sum((v - g - x @ np.linalg.lstsq(x, v - g)[0]) ** 2) for v, g, x in designs)
            log_det = sum(2 * np.log(np.linalg.svd(x)[1]).sum() for _, _, x in designs if x.size)
            freedom = seen.sum() - sum(x.shape[1] for _, _, x in designs)
            fit = misfits[k] / sigma**2 if sigma else freedom * np.log(misfits[k])
            logs[k] = np.log(prior[k - 1]) - (log_det + fit) / 2
    change = locate(y, sigma, t=t, before=SEGMENTS[before][0], after=SEGMENTS[after][0], prior=prior, robust=False)
    assert change.posterior == pytest.approx(softmax(logs), abs=1e-7)
    assert misfits[change.mle] == pytest.approx(misfits.min())
    assert np.nansum((y - change.fitted) ** 2) == pytest.approx(misfits.min())
    cumulative = np.cumsum(softmax(logs))
    assert (change.median, *change.interval(0.8)) == tuple(np.argmax(cumulative >= p) for p in (0.5, 0.1, 0.9))


def test_a_curve_agrees_with_a_dense_grid():
    t = np.linspace(0, 5, 40)
    y = np.where(t < 2, np.exp(-0.8 * t), 0.5) + 0.2 * np.random.default_rng(1).normal(size=40)
    rates = np.linspace(0, 3, 6001)
    early = np.cumsum((y - np.exp(-rates[:, None] * t)) ** 2, axis=1)[:, :-1]
    late = np.cumsum((y - 0.5)[::-1] ** 2)[-2::-1]
    change = locate(y, 0.2, t=t, before=Curve(lambda t, rate: np.exp(-rate * t), 0, 3), after=0.5)
    joint = -(early + late) / 0.08
    assert change.posterior[1:] == pytest.approx(softmax(logsumexp(joint, axis=0)), abs=2e-3)
    rate, k = np.unravel_index(joint.argmax(), joint.shape)
    assert (change.mle, change.before[0]) == (k + 1, pytest.approx(rates[rate], abs=1e-3))
    areas = np.cumsum(np.exp(-rates[:, None] * t), axis=1)[:, :-1] + 0.5 * np.arange(39, 0, -1)
    integral = change.integral()
    assert abs(integral.bayes - np.sum(softmax(joint) * areas) * t[1]) < 4 * integral.error


def test_a_change_of_decay_rate_with_unknown_amplitudes():
    t = np.linspace(0, 10, 200)
    noise = 0.05 * np.random.default_rng(2).normal(size=200)
    decay = Curve(lambda t, rate: np.exp(-rate * t), 0, 2, amplitude=True)
    change = locate(np.where(t < 4, 5 * np.exp(-0.3 * t), 3 * np.exp(-0.1 * t)) + noise, t=t, before=decay, after=decay)
    assert (change.mle, change.p_value < 1e-6) == (80, True)
    assert [*change.before, *change.after] == pytest.approx([0.3, 5, 0.1, 3], rel=0.05)
    assert locate(5 * np.exp(-0.3 * t) + noise, t=t, before=decay, after=decay).p_value > 0.05


def test_lines_report_their_level_at_the_change_and_their_slope():
    t = np.arange(1.0, 61) * 2
    change = locate(np.where(t <= 50, 3 + 0.5 * t, 100 - t), t=t, before="line", after="line")
    assert (change.mle, change.change_time, change.interval()) == (25, 50, (25, 25))
    assert [*change.before, *change.after, change.size] == pytest.approx([28, 0.5, 50, -1, 22])


@pytest.mark.parametrize("shape", ["constant", "line"])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e50)])
def test_offsets_and_units_change_nothing(shape, offset, scale):
    plain = locate(step(), before=shape, after=shape)
    moved = locate(offset + scale * step(), t=1.7e12 + 1000 * np.arange(200), before=shape, after=shape)
    assert moved.posterior == pytest.approx(plain.posterior, abs=1e-5)
    assert moved.p_value == pytest.approx(plain.p_value, rel=1e-3)


@pytest.mark.parametrize("k", [1, 14, 39])
def test_a_clean_step_is_found_exactly(k):
    change = locate([0.1] * k + [0.7] * (40 - k))
    assert (change.mle, change.interval(0.999), change.bayes) == (k, (k, k), pytest.approx(k))


@pytest.mark.parametrize(("y", "shape"), [([0.1] * 50, "constant"), (0.1 * np.arange(50) + 1e6, "line")])
def test_an_exact_fit_is_no_evidence(y, shape):
    change = locate(y, before=shape, after=shape)
    assert change.p_value == 1
    assert change.posterior.max() < 0.5


def test_spikes_neither_hide_a_change_nor_make_one():
    y = step(size=1.5)
    y[[0, 30, 31, 150, 199]] = [500, -80, -90, 1e9, 40]
    change = locate(y)
    assert change.spikes.tolist() == [0, 30, 31, 150, 199]
    assert abs(change.mle - 80) <= 3
    assert change.p_value < 1e-6
    assert abs(locate(y, robust=False).mle - 80) > 50
    quiet = step(size=0)
    quiet[-1] = 500
    assert locate(quiet).p_value > 0.05


@pytest.mark.parametrize("order", [1, -1])
def test_a_sharp_peak_of_the_signal_is_no_spike(order):
    y = np.append(np.zeros(180), np.arange(20, 0, -1)) + 0.01 * step(size=0)
    change = locate(y[::order], before="line", after="line")
    assert (len(change.spikes), change.interval(0.99)) == (0, (180, 180) if order > 0 else (20, 20))


def test_the_interval_widens_for_correlated_noise():
    noise = lfilter([0.6], [1, -0.8], np.random.default_rng(3).normal(size=(300, 400)))
    held = {}
    for robust in (True, False):
        intervals = np.array([locate(y, robust=robust).interval() for y in noise + 1.5 * (np.arange(400) >= 150)])
        held[robust] = np.mean((intervals[:, 0] <= 150) & (intervals[:, 1] >= 150))
    assert held[True] > 0.9 - 3 * 0.017
    assert held[False] < 0.7


def test_results_come_in_the_given_dates_and_as_a_data_frame():
    dates = [datetime(2026, 1, 1) + timedelta(days=day) for day in range(200)]
    change = locate(pd.Series(step(size=9)), t=dates)
    assert (change.change_time, change.time_interval()) == (dates[79], (dates[79], dates[79]))
    assert abs(change.bayes_time - dates[79]) < timedelta(hours=1)
    frame = pd.DataFrame(change.columns())
    assert frame.time[frame.posterior.idxmax()] == dates[79]


def test_the_result_does_not_depend_on_the_callers_array_afterwards():
    y = step()
    change = locate(y)
    y[:] = 0
    assert change.p_value < 1e-6


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([], {}, "no readings"),
        ([1, None, np.nan, 2], {}, "there are 2"),
        ([1, 2, np.inf], {}, "index 2"),
        ([1, "7", 3], {}, "index 1"),
        ([[1, 2], [3, 4]], {}, "number"),
        (Y, {"sigma": 0}, "sigma"),
        (Y, {"t": T[::-1]}, "steps back"),
        (Y, {"t": T[:5]}, "5 times"),
        (Y, {"t": [1] * 10, "before": "line"}, "distinct times"),
        (Y, {"before": "cubic"}, "before must be"),
        (Y, {"after": Basis(1, 2)}, "not independent"),
        (Y, {"after": lambda t: t * np.nan}, "not finite"),
        (Y, {"prior": [1, 2]}, "prior"),
        (Y, {"prior": -T}, "negative"),
        (Y, {"prior": 0 * T}, "prior is 0"),
    ],
)
def test_bad_input_is_refused_by_name(y, options, message):
    with pytest.raises(InputError, match=message):
        locate(y, **options)


def test_the_nile_changes_after_1898(public_data):
    nile = pd.read_csv(public_data / "series" / "nile.csv")
    change = locate(nile.volume, t=nile.year)
    assert (change.mle, change.change_time, change.p_value < 0.001) == (28, 1898, True)
