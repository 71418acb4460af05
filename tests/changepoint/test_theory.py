import numpy as np
import pytest
from scipy.special import zeta

from streamtrack import InputError
from streamtrack.changepoint import theory
from streamtrack.evaluation.changes import ChangeStream, compare_errors, score_estimates


def test_constants():
    assert pytest.approx((16 * zeta(3), 8 / 13 * zeta(3))) == (theory.BAYES_CONSTANT, theory.EFFICIENCY)


def test_the_limiting_process_is_a_likelihood_ratio():
    u, logs = theory.likelihood_process(4000, reach=1, step=0.25)
    assert np.exp(logs).mean(axis=0) == pytest.approx(1, abs=4 * np.sqrt((np.e - 1) / 4000))
    assert logs.var(axis=0) == pytest.approx(np.abs(u), rel=4 * np.sqrt(2 / 4000))


def assert_reaches_the_constants(score, scale=1.0):
    assert abs(score.mle * scale - 26) < 3 * score.mle_error * scale
    assert abs(score.bayes * scale - 19.233) < 3 * score.bayes_error * scale
    assert abs(score.ratio - theory.EFFICIENCY) < 3 * score.ratio_error


def test_the_limiting_errors_have_those_mean_squares():
    assert_reaches_the_constants(compare_errors(*theory.limit_errors(10_000, step=0.2)))


@pytest.mark.parametrize("runs", [1500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_locate_with_known_means_reaches_them(runs):
    score = score_estimates(ChangeStream(1000, [500], 0.5), runs, seed=1, sigma=1, before=0, after=0.5)
    assert_reaches_the_constants(score, 0.5**4)


def test_the_risk_of_an_integral_matches_simulation():
    n, size = 400, 1.0
    stream, integral = ChangeStream(n, [160], size), (lambda change: change.integral(1 / n), 0.6)
    score = score_estimates(stream, 600, functional=integral, sigma=1, before=0)
    risk = theory.functional_risk(size, n**-0.5, by_position=size, unknown=[(0.6, 0.6)])
    assert risk.ratio == 1
    assert abs(score.bayes - risk.bayes) < 3 * score.bayes_error + 6 / n**2  # the latter is the next order
    score = score_estimates(stream, 600, functional=integral, sigma=1, before=0, after=size)
    assert abs(score.bayes - theory.functional_risk(size, n**-0.5, by_position=size).bayes) < 3 * score.bayes_error


def test_bayes_is_worse_for_a_change_at_the_very_end():
    score = score_estimates(ChangeStream(20, [1], 1), 1500, sigma=1, before=0)
    assert score.ratio > 1 + 3 * score.ratio_error


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.position_risk(0),
        lambda: theory.functional_risk(1, 0.1, 1, [(1, -1)]),
        lambda: theory.likelihood_process(10**9),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()
