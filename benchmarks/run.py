"""Run every `bench_*.py` here, or those named, and print one Markdown table: `python benchmarks/run.py tracker`.

Each of those files has a function `run()` that yields `harness.Comparison` rows.
"""

import sys
from importlib import import_module
from pathlib import Path


def amount(value: float, unit: str) -> str:
    if unit == "s":
        for size, name in ((1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * size:
                return f"{value / size:.3g} {name}"
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def main(names: list[str]) -> None:
    print("| Job | Ours | Peer | Peer's | Ratio | Goal |\n| --- | --- | --- | --- | --- | --- |")
    for name in names or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")):
        for row in import_module(f"bench_{name}").run():
            goal = "" if row.target is None else f"{row.target:.3g}{'' if row.ratio >= row.target else ', missed'}"
            ours, theirs = amount(row.ours, row.unit), amount(row.theirs, row.unit)
            print(
                f"| {row.job} | {ours} | {row.peer} | {theirs} | {amount(row.ratio, '').strip()} | {goal} |", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
