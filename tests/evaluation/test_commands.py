import io
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from streamtrack import Model
from streamtrack.evaluation import simulate

EXACT = ("--drift", 0, "--volatility", 1, "--noise", 0)
PNG = b"\x89PNG"


def records(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def by_rule(result):
    return {row["rule"]: row for row in records(result)}


@pytest.mark.parametrize("name", ["run.csv", "run.parquet", "run.jsonl", None])
def test_simulate_writes_the_library_s_run(cli, tmp_path, name):
    output = ("--output", tmp_path / name) if name else ()
    result = cli("simulate", "--drift", 2, "--epsilon", 0.3, "--steps", 70_000, "--seed", 5, "--above", 99, *output)
    if name == "run.parquet":
        columns = pyarrow.parquet.read_table(tmp_path / name).to_pydict()
    elif name == "run.jsonl":
        rows = json.loads(f"[{','.join((tmp_path / name).read_text().splitlines())}]")
        columns = {column: [row[column] for row in rows] for column in rows[0]}
    else:
        header, text = ((tmp_path / name).read_text() if name else result.out).split("\n", 1)
        columns = dict(zip(header.split(","), np.loadtxt(io.StringIO(text), delimiter=",").T, strict=True))
    run = simulate(Model.standard(2, 0.3), 70_000, seed=5, above=99)
    assert list(columns) == ["t", "x", "y"]
    assert np.array_equal(list(columns.values()), [run.times, run.hidden, run.readings])
    assert f"crossed at t = {run.crossing:g}." in result.err


def test_a_simulated_file_scores_as_the_same_simulated_runs(cli, tmp_path):
    model, path = ("--drift", 1, "--epsilon", 1), tmp_path / "runs.csv"
    cli("simulate", *model, "--runs", 30, "--steps", 150, "--output", path)
    from_file = by_rule(cli("evaluate", path, *model, "--above", 40, "--json"))
    direct = by_rule(cli("evaluate", *model, "--above", 40, "--runs", 30, "--json"))
    assert list(direct) == ["tracker", "raw", "clock", "debounce", "ewma"]
    assert [row["mae"] for row in from_file.values()] == [row["mae"] for row in direct.values()]


def test_evaluate_needs_no_model_options(cli, tmp_path):
    model, path = ("--drift", 1, "--noise", 10), tmp_path / "wear.csv"
    cli("simulate", *model, "--runs", 20, "--steps", 300, "--output", path)
    path.write_text(path.read_text().replace("unit,t,x,y", "unit,time,reference,reading"))
    from_file = by_rule(cli("evaluate", path, "--above", 200, "--json"))
    direct = by_rule(cli("evaluate", *model, "--above", 200, "--runs", 20, "--learn", "--json"))
    assert from_file["tracker"]["mae"] == direct["learning tracker"]["mae"] < from_file["raw"]["mae"] / 2


def test_evaluate_a_dated_file_at_several_levels(cli, tmp_path):
    path = tmp_path / "wear.csv"
    rows = zip([1, 2, 4, 8], [0, 6, 0, 9], [0, 1, 5, 9], strict=True)
    path.write_text("unit,time,reading,truth\n" + "".join(f"a,2026-01-0{d},{y},{x}\n" for d, y, x in rows))
    arguments = ("evaluate", path, *EXACT, "--reference", "truth", "--above", 5, "--above", 9, "--below", -1, "--json")
    raw = by_rule(cli(*arguments))["raw"]
    assert (raw["bias"], raw["crossed"], raw["censored"], raw["errors_in"]) == (-0.5, 2, 1, "readings")
    tracker = by_rule(cli(*arguments, "--errors-in", "time", "--time-unit", "hour"))["tracker"]
    assert (tracker["bias"], tracker["errors_in"]) == (-24, "time (hour)")
    assert "--reference" in cli("evaluate", path, "--value", "reading", "--above", 5).err


def test_evaluate_shows_other_rules_and_draws(cli, tmp_path):
    plot = tmp_path / "scores.png"
    result = cli(
        "evaluate", "--below", -30, "--drift", -1, "--runs", 40, "--confidence", 0.9, "--gain", 0.4, "--plot", plot
    )
    names = [line.split()[0] for line in result.out.splitlines()[2:]]
    assert names == ["tracker", "eta*", "raw", "clock", "debounce", "ewma", "eta(0.4)"]
    assert plot.read_bytes().startswith(PNG)


def test_evaluate_without_drift_explains_the_missing_mean(cli):
    arguments = ("evaluate", "--drift", 0, "--above", 5, "--runs", 60, "--steps", 1000)
    result, tracker = cli(*arguments), by_rule(cli(*arguments, "--json"))["tracker"]
    assert "mean" not in result.out
    assert "no mean" in result.err
    assert tracker["mae"] is None
    assert min(tracker["median"], tracker["censored"]) > 0


def test_bounds(cli, tmp_path):
    arguments = ("bounds", "--drift", 1, "--epsilon", 1, "--level", 1e6, "--error", 564.1896)
    (found,) = records(cli(*arguments, "--json", "--plot", tmp_path / "bounds.png"))
    assert [found[name] for name in ("lower", "asymptotic", "upper")] == pytest.approx([461.2344, 564.1896, 678.0418])
    assert found["sensor_needed"]["asymptotic"] == pytest.approx(1)
    assert (tmp_path / "bounds.png").read_bytes().startswith(PNG)
    assert "678.042" in cli(*arguments).out
    assert "648.93" in cli(*arguments, "--wiener").out
    assert "infinite" in cli("bounds", "--drift", 0, "--above", 5).out
    assert records(cli("bounds", "--drift", 0, "--above", 5, "--json"))[0]["finite"] is False


def test_demo_draws_and_the_tracker_wins(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("demo")
    errors = {line.split()[0]: float(line.split()[-11]) for line in result.out.splitlines()[-5:]}
    assert errors["tracker"] < min(errors["ewma"], errors["debounce"], errors["raw"] / 5)
    assert errors["learning"] < min(errors["debounce"], errors["raw"] / 5)
    assert (tmp_path / "streamtrack-demo.png").read_bytes().startswith(PNG)


def test_the_example_reproduces_the_theory(tmp_path, monkeypatch, capsys):
    script, figure = Path(__file__).parents[2] / "examples" / "first_passage_theory.py", tmp_path / "theory.png"
    monkeypatch.setattr(sys, "argv", [script.name, "--quick", "--output", str(figure)])
    runpy.run_path(str(script), run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith(("walk", "Wiener"))]
    assert len(rows) == 10
    assert all(float(lower) < float(measured) < float(upper) for _, _, lower, measured, _, upper, *_ in rows)
    assert figure.read_bytes().startswith(PNG)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate --steps 0", "steps must be at least 1"),
        ("simulate --epsilon -1", "--epsilon must be at least 0"),
        ("simulate --epsilon 1 --walk-noise 1", "give one"),
        ("simulate --output run.txt", ".csv, .parquet or .jsonl"),
        ("simulate --output nowhere/run.csv", "No such file"),
        ("evaluate", "give a level"),
        ("evaluate --above nan", "must be finite"),
        ("evaluate --above 5 --runs 0", "runs must be at least 1"),
        ("evaluate --above 5 --confidence 2", "between 0 and 1"),
        ("evaluate --above 5 --key unit", "need a file"),
        ("evaluate absent.csv --above 5", "absent.csv"),
        ("evaluate absent.csv --above 5 --runs 9", "not a file"),
        ("bounds", "one level"),
        ("bounds --above 5 --noise 1", "independent reading noise"),
        ("bounds --above 5 --error 0", "error must be above 0"),
        ("demo --plot demo.txt", ".png"),
    ],
)
def test_bad_options_get_one_line(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
