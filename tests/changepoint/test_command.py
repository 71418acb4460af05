import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from streamtrack.changepoint import ChangeDetector, locate
from streamtrack.plots.changes import plot_change, plot_events


@pytest.fixture
def units(tmp_path):
    """Two units by the hour: `007` steps after its 100th reading, and `$b$` never."""
    noise = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"time": pd.date_range("2026-03-01", periods=200, freq="h")})
    parts = [frame.assign(unit="007", y=noise[0] + 12 * (frame.index >= 100)), frame.assign(unit="$b$", y=noise[1])]
    pd.concat(parts).sort_values("time").to_csv(tmp_path / "units.csv", index=False)
    return tmp_path / "units.csv"


def records(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize("one", [(), ("--one",)])
def test_one_change_a_key_in_the_files_dates(cli, units, tmp_path, one):
    command = ("changepoint", units, "--key", "unit", *one)
    stepped, flat = records(cli(*command, "--json", "--plot", tmp_path / "a.svg"))
    assert (stepped["key"], stepped["mle"], stepped["change_time"]) == ("007", 100, "2026-03-05T03:00:00")
    assert (stepped["changed"], flat["changed"]) == (True, False)
    assert "$b$: There is no evidence" in (tmp_path / "a.svg").read_text().replace("\\", "")
    assert "no evidence" in cli(*command).out
    assert stepped.keys() == flat.keys()


def test_every_change_with_its_kind(cli, tmp_path):
    hours = np.arange(600)
    noise = np.random.default_rng(0).normal(size=600) * np.where(hours < 450, 0.1, 1)
    y = 5 * (hours >= 100) + 0.05 * np.maximum(hours - 300, 0) + noise
    pd.DataFrame({"time": pd.date_range("2026-03-01", periods=600, freq="h"), "y": y}).to_csv(
        tmp_path / "a.csv", index=False
    )
    command = ("changepoint", tmp_path / "a.csv", "--time-unit", "day")
    found = records(cli(*command, "--json", "--plot", tmp_path / "a.svg"))
    assert [record["kind"] for record in found] == ["level", "slope", "spread"]
    assert [record["size"] for record in found] == pytest.approx([5, 1.2, 10], rel=0.15)
    assert all(f"change of {record['kind']}" in (tmp_path / "a.svg").read_text() for record in found)
    assert cli(*command).out.splitlines()[2].split()[:3] == ["level", "2026-03-05", "03:00:00"]
    assert "does not explain" in cli(*command, "--one").err


def test_every_change_online(cli, units, tmp_path):
    [event] = records(cli("changepoint", units, "--key", "unit", "--online", "--json", "--plot", tmp_path / "a.png"))
    assert (event["key"], event["time"], event["change_time"]) == ("007", "2026-03-05T06:00:00", "2026-03-05T03:00:00")
    assert (tmp_path / "a.png").stat().st_size > 10_000
    assert "2026-03-05 03:00:00" in cli("changepoint", units, "--key", "unit", "--online").out


def test_slopes_are_per_time_unit(cli, tmp_path):
    hours = np.arange(100)
    frame = pd.DataFrame({"time": pd.date_range("2026-03-01", periods=100, freq="h"), "y": np.maximum(hours - 60, 0)})
    frame.to_csv(tmp_path / "kink.csv", index=False)
    command = ("changepoint", tmp_path / "kink.csv", "--in-drift", "--time-unit", "day", "--json")
    assert records(cli(*command))[0]["after"][1] == pytest.approx(24)
    assert records(cli(*command, "--online"))[0]["size"] == pytest.approx(24, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--online", "--sigma", 1], "--online"),
        (["--false-alarm-every", 500], "--online"),
        (["--online", "--false-alarm-every", 2], "--false-alarm-every"),
        (["--before", "cubic"], "--before"),
        (["--credible", 90], "--credible"),
        (["--plot", "a.txt"], "--plot"),
    ],
)
def test_bad_options(cli, units, options, message):
    result = cli("changepoint", units, "--key", "unit", *options)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_too_few_readings(cli, tmp_path):
    (tmp_path / "two.csv").write_text("y\n1\n2\n")
    result = cli("changepoint", tmp_path / "two.csv")
    assert result.status == 2
    assert "at least 3 readings" in result.err


def test_simulate_writes_a_stream_that_changepoint_reads(cli, tmp_path):
    path = tmp_path / "run.csv"
    assert cli("simulate", "--change-at", 70, "--change-size", 9, "--steps", 200, "--output", path).status == 0
    assert pd.read_csv(path).x.tolist() == [0] * 70 + [9] * 130
    assert records(cli("changepoint", path, "--json"))[0]["change_time"] == 70
    assert cli("simulate", "--change-at", 70, "--above", 3).status == cli("simulate", "--change-size", 2).status == 2


def test_evaluate_scores_both_methods(cli):
    offline, online = records(cli("evaluate", "--change-at", 100, "--change-size", 2, "--runs", 50, "--json"))
    assert 0 < offline["bayes"] < 5
    assert online["found"] + online["missed"] == 50
    assert 3 < online["delay"] < 15
    assert cli("evaluate", "--change-at", 100, "--above", 3).status == 2


def test_the_example_draws_the_risks(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--runs", "20", "--plot", str(tmp_path / "risks.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "change_point_risks.py"), run_name="__main__")
    assert len(capsys.readouterr().out.splitlines()) == 23
    assert (tmp_path / "risks.png").stat().st_size > 10_000


def test_long_recordings_are_thinned_but_keep_their_extremes():
    y = np.random.default_rng(0).normal(size=40_000) + 9 * (np.arange(40_000) >= 15_000)
    y[777] = 99
    first, second = Figure().subplots(2)
    plot_change(locate(y), first)
    plot_events(y, ChangeDetector().update_many(y), ax=second)
    for ax in (first, second):
        drawn = ax.lines[0].get_ydata()
        assert (len(drawn) < 11_000, max(drawn)) == (True, 99)
    assert first.lines[-1].get_xdata()[0] == 15_000


def test_a_trend_is_no_step_and_only_a_change_is_dated(cli, tmp_path):
    t, noise = np.arange(1000, 1200), np.random.default_rng(0).normal(size=200)
    signals = {"trend": 0.05 * t + noise, "step": 3 * (t > 1100) + noise, "flat": noise}
    path = tmp_path / "wide.csv"
    np.savetxt(path, np.column_stack([t, *signals.values()]), "%g", ",", header="t,trend,step,flat", comments="")
    assert [(r["changed"], r["trend"]) for r in records(cli("changepoint", path, "--value", "all", "--json"))] == [
        (False, True),
        (True, False),
        (False, False),
    ]
    result = cli("changepoint", path, "--value", "all", "--one")
    trend, step, flat = (line.split() for line in result.out.splitlines()[2:])
    assert (trend[1:3], step[1], flat[1:3]) == (["a", "trend,"], "yes", ["no", "evidence"])
    assert "1100" in step
    assert set(trend[5:]) == set(flat[4:-1]) == {"-"}
    assert "--in-drift" in result.err
    assert "a trend" not in cli("changepoint", path, "--value", "all", "--in-drift").out
