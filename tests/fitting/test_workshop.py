import fleets
import numpy as np
import pytest
from scipy import integrate, optimize, stats

from streamtrack import Fleet, InputError, Model, Tracker
from streamtrack.adapters.files import read
from streamtrack.evaluation import backtest_fleet
from streamtrack.fit import fit


@pytest.mark.parametrize("model", [None, Model(1, 0.2, 0.5)])
def test_a_renewed_unit_is_as_a_new_one(model):
    readings = np.arange(60) + np.random.default_rng(0).normal(0, 0.5, 60)
    settings = {"above": 50, "model": model, "lead": 5, "confidence": 0.8, "rearm": False, "clears": True}
    old, new = Tracker(**settings), Tracker(**settings)
    old.update_many(readings, np.arange(60))
    assert old.renew(100).kind == "cleared"
    assert not old.alarmed
    times = 100 + np.arange(60)
    assert old.update_many(readings, times) == new.update_many(readings, times) != []
    assert (old.estimate, old.count) == (new.estimate, 120)
    with pytest.raises(InputError, match="steps back"):
        old.renew(3)


def test_a_column_marks_renewals_and_gives_the_noise(tmp_path):
    (tmp_path / "log.csv").write_text("t,wear,done,sd\n1,5,,\n2,9,no,0.1\n3,1,new belt,0.1\n4,2,0,0.1\n5,30,,100\n")
    fleet = Fleet(Tracker(above=8, model=Model(1, 0.1, 0.1)))
    for batch in read(tmp_path / "log.csv", renew="done", noise_column="sd"):
        fleet.update_batch(batch)
    assert fleet[None].estimate == pytest.approx(3, abs=0.01)
    (tmp_path / "bad.csv").write_text("t,wear,sd\n1,5,1\n2,9,-1\n3,4,1\n")
    with pytest.raises(InputError, match=r"line 3, column 'sd'.*standard deviation"):
        list(read(tmp_path / "bad.csv", noise_column="sd"))


def test_fit_takes_each_life_of_a_renewed_unit():
    past = fleets.columns(fleets.worn("crack", 3))
    joined = fit(past["ys"], past["ts"] + 5000 * past["keys"], renewed=np.diff(past["keys"], prepend=0))
    assert joined.model.wear.lives.spans == pytest.approx(fit(**past).model.wear.lives.spans)


def two_sensors(seed, count=400, drift=0.05):
    rng = np.random.default_rng(seed)
    hidden, noise = np.cumsum(rng.normal(drift, 0.05, count)), np.where(np.arange(count) % 8 == 3, 0.1, 2.0)
    return hidden, hidden + rng.normal(0, noise), noise


def test_own_noise_gives_the_exact_kalman_filter():
    _, readings, noise = two_sensors(0, 50)
    tracker, mean, variance = Tracker(above=99, model=Model(0.05, 0.05, 1)), 0.0, 1e12
    for y, size in zip(readings, noise, strict=True):
        tracker.update(y, noise=size)
        mean, variance = mean + 0.05, variance + 0.05**2
        mean, variance = mean + (y - mean) * variance / (variance + size**2), 1 / (1 / variance + 1 / size**2)
    assert (tracker.estimate, tracker.std**2) == pytest.approx((mean, variance))


@pytest.mark.parametrize("drift", [0.05, 20])
def test_a_learning_tracker_joins_a_good_and_a_poor_sensor(drift):
    errors, stds = [], []
    for seed in range(8):
        hidden, readings, noise = two_sensors(seed, drift=drift)
        readings[200] += 100
        trackers = Tracker(above=1e9), Tracker(above=1e9, model=Model(drift, 0.05, 1, spikes=True))
        for at, y in enumerate(readings):
            for tracker in trackers:
                tracker.update(y, at, noise=noise[at])
            errors += [[tracker.estimate - hidden[at] for tracker in trackers]] * (at > 50)
            stds += [trackers[0].std] * (at > 50)
        batch = Tracker(above=1e9)
        batch.update_many(readings, range(400), noise=noise)
        assert batch.estimate == trackers[0].estimate
    learned, best = np.sqrt(np.mean(np.square(errors), axis=0))
    assert learned < 1.3 * best
    assert np.mean(np.abs(errors)[:, 0] < 1.645 * np.array(stds)) == pytest.approx(0.9, abs=0.08)


def test_bad_noise_is_refused():
    tracker = Tracker(above=1)
    for call in (lambda: tracker.update(1, noise=-1), lambda: tracker.update_many([1, 2], noise=[1, -1])):
        with pytest.raises(InputError, match="noise must be at least 0"):
            call()
    assert tracker.count == 0


def test_plans_are_those_of_the_inverse_gaussian():
    tracker = Tracker(above=100, model=Model(1, 2, 0, wiener=True))
    tracker.update_many([0, 40], [0, 30])
    forecast, law = tracker.forecast(), stats.invgauss(60 / 900, scale=900)

    def rate(t):
        return (1 + 9 * law.cdf(t)) / (30 + integrate.quad(law.sf, 0, t)[0])

    best, plan = optimize.minimize_scalar(rate, bounds=(1, 80)), forecast.replacement(planned=1, unplanned=10)
    assert plan == pytest.approx((best.x, best.fun, law.cdf(best.x)), rel=0.02)
    assert forecast.replacement(1, 1).after == np.inf
    assert forecast.next_inspection(0.01) == pytest.approx(law.ppf(0.01), rel=1e-4)


def test_an_inspection_in_whole_steps_stays_within_the_risk():
    tracker = Tracker(above=30, model=Model(1, 1, 0))
    tracker.update(0)
    forecast = tracker.forecast()
    assert forecast.cdf(wait := forecast.next_inspection(0.05)) <= 0.05 < forecast.cdf(wait + 1)


def test_folds_keep_a_unit_out_of_its_own_model():
    fleet = fleets.worn("crack", 6, noise=0.002)
    fleet[5] = (fleet[5][0][:12], fleet[5][1][:12], None)
    found = backtest_fleet(**fleets.columns(fleet), folds=2, above=1, lead=100)
    model = fit(**fleets.columns(fleet[1::2])).model
    by_hand = fleets.scores(lambda: Tracker(above=1, model=model), fleet[::2])[0]
    assert np.abs(found.errors[:3]).mean() == pytest.approx(by_hand, abs=0.01)
    assert (len(found.errors), found.unfinished) == (5, 1)
    with pytest.raises(InputError, match="no unit reaches"):
        backtest_fleet(**fleets.columns(fleet), folds=2, above=100)
