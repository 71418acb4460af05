"""What comes round every day or week is no change."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from streamtrack.changepoint import segment

DAY = 86400.0
DAYS = np.arange(35 * 48) / 48
DATES = pd.date_range("2026-01-05", periods=len(DAYS), freq="30min")
WAVE = np.sin(2 * np.pi * DAYS)
SEASONS = {
    "a wave": 8 * WAVE,
    "a nightly job": 20.0 * (np.abs(DAYS % 1 - 0.15) < 0.05),
    "weekdays": (4 * WAVE + 6) * (DAYS % 7 < 5),
    "a wave on a trend": 8 * WAVE + DAYS,
}


def noise(seed):
    return np.random.default_rng(seed).normal(size=len(DAYS))


@pytest.mark.parametrize("name", SEASONS)
def test_a_season_is_no_change_and_hides_none(name):
    step = 4 * (np.arange(len(DAYS)) >= 1000)
    assert sum(bool(segment(SEASONS[name] + noise(seed), DATES).positions) for seed in range(20)) <= 1
    found = [segment(SEASONS[name] + noise(seed) + step, DATES).positions for seed in range(20)]
    assert sum(len(positions) == 1 and abs(positions[0] - 1000) <= 3 for positions in found) >= 18


def test_noise_steps_and_trends_have_no_season():
    shapes = [np.cumsum, lambda e: lfilter([1], [1, -0.9], e), lambda e: e + 9 * (DAYS > 20), lambda e: e + 5 * DAYS]
    assert sum(bool(segment(shape(noise(seed)), DATES).seasons) for shape in shapes for seed in range(25)) <= 2


def test_gaps_spikes_and_jitter_in_the_times():
    random = np.random.default_rng(0)
    y = 50 + 8 * WAVE + noise(1) + 5 * (DAYS >= 20)
    y[random.random(len(y)) < 0.02], y[300:420] = -127, np.nan
    kept = random.random(len(y)) < 0.9
    found = segment(y[kept], (DATES + pd.to_timedelta(random.integers(0, 60, len(y)), unit="s"))[kept])
    assert (found.seasons, [change.kind for change in found.changes]) == ((DAY,), ["level"])
    assert found.changes[0].size == pytest.approx(5, abs=0.3)
    assert found.sigma[0] == pytest.approx(1, abs=0.15)


def test_periods_can_be_given_or_refused():
    y = 8 * WAVE + noise(0)
    found = segment(y, seasons=[48])
    assert (found.positions, pickle.loads(pickle.dumps(found)).seasons) == ([], (48,))
    assert (segment(y, DATES).seasons, segment(y, DATES, seasons=()).seasons) == ((DAY,), ())


def test_the_command_names_the_season_and_the_unit_of_a_slope(cli, tmp_path):
    y = 8 * WAVE + noise(0) + 2 * np.maximum(DAYS - 20, 0)
    pd.DataFrame({"time": DATES, "y": y}).to_csv(file := tmp_path / "in.csv", index=False)
    result = cli("changepoint", file)
    assert "1 change.\nSlopes are per day.\nWhat comes round every 24 hours" in result.err
    assert float(result.out.splitlines()[-1].split()[-3]) == pytest.approx(2, abs=0.1)
    assert "comes round" not in cli("changepoint", file, "--season", "none").err
