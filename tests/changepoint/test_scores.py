import numpy as np
import pytest

from streamtrack import Fleet, InputError
from streamtrack.adapters.simulated_changes import SimulatedChanges
from streamtrack.changepoint import ChangeDetector
from streamtrack.evaluation.changes import ChangeStream, compare_errors, score_alarms, score_detector


def test_misses_and_extra_alarms_are_counted():
    score = score_alarms([[5, 10, 12, 15], [30]], ChangeStream(30, [10, 20]))
    assert (score.found, score.missed, score.extra, score.delay) == (2, 2, 3, (2 + 10 + 10 + 10) / 4)


def test_blind_firing_scores_badly():
    stream = ChangeStream(3000, [1030, 2070], 2)
    blind, ours = score_alarms([range(100, 3001, 100)] * 5, stream), score_detector(ChangeDetector(), stream, 5)
    assert blind.extra == 140 > 10 * ours.extra
    assert blind.delay > 5 * ours.delay


def test_the_error_of_the_ratio_matches_its_scatter():
    rng = np.random.default_rng(0)
    scores = [compare_errors(z[0], z[0] + z[1]) for z in rng.normal(size=(400, 2, 500))]
    assert np.std([s.ratio for s in scores]) == pytest.approx(np.mean([s.ratio_error for s in scores]), rel=0.15)


def test_the_noise_has_the_given_size_and_correlation():
    y = ChangeStream(200_000, noise=2, correlation=0.8).readings()
    assert (y.std(), np.corrcoef(y[1:], y[:-1])[0, 1]) == pytest.approx((2, 0.8), rel=0.015)


def test_a_stream_whose_slope_changes():
    assert ChangeStream(6, [2, 4], 3, noise=0, drift=True).readings().tolist() == [0, 0, 3, 6, 6, 6]


def test_the_source_feeds_a_fleet():
    fleet = Fleet(ChangeDetector())
    source = SimulatedChanges(ChangeStream(200, [100], 20), runs=3)
    events = [event for batch in source for event in fleet.update_batch(batch)]
    assert [(event.key, event.change_time) for event in events] == [(0, 100), (1, 100), (2, 100)]


@pytest.mark.parametrize("options", [{"changes": [10]}, {"changes": [5, 5]}, {"correlation": 1}, {"noise": -1}])
def test_bad_streams(options):
    with pytest.raises(InputError):
        ChangeStream(10, **options)
