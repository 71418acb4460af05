"""Run every `bench_*.py` here, or those named, and print one Markdown table: `python benchmarks/run.py tracker`.

Each of those files has a function `run()` that yields `harness.Comparison` rows. The name `sweep` prints the wide
tables of sweep.py, and `sweep_features` only its last ones. With no names it runs everything.
"""

import sys
from importlib import import_module
from pathlib import Path

from harness import amount


def compare(names: list[str]) -> None:
    print("\n| Job | Ours | Peer | Peer's | Ratio | Goal |\n| --- | --- | --- | --- | --- | --- |")
    for name in names:
        for row in import_module(f"bench_{name}").run():
            goal = "" if row.target is None else f"{row.target:.3g}{'' if row.ratio >= row.target else ', missed'}"
            ours, theirs, ratio = amount(row.ours, row.unit), amount(row.theirs, row.unit), amount(row.ratio, "")
            print(f"| {row.job} | {ours} | {row.peer} | {theirs} | {ratio.strip()} | {goal} |", flush=True)


def main(names: list[str]) -> None:
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    for sweep in [name for name in names or ["sweep"] if name.startswith("sweep")]:
        import_module(sweep).main()
    if chosen := [name for name in names or every if not name.startswith("sweep")]:
        compare(chosen)


if __name__ == "__main__":
    main(sys.argv[1:])
