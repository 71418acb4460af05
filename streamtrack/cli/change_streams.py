"""What `simulate` and `evaluate` do with --change-at."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from cyclopts import Parameter

from streamtrack.cli.model_options import ModelOptions
from streamtrack.cli.output import print_json, print_table, say
from streamtrack.errors import InputError


@Parameter(name="*", group="Change points (instead of a crossing)")
@dataclass(frozen=True, kw_only=True)
class ChangeOptions:
    change_at: list[int] | None = None
    "The level shifts after this many readings. Repeat it to shift back, and so on. --noise is 1 by default."
    change_size: float = 1.0
    "By how much."
    correlation: float = 0.0
    "The noise's lag-one correlation."
    in_drift: bool = False
    "The slope changes, not the level."

    def stream(self, steps: int | None, model: ModelOptions | None, others_given: bool) -> Any:
        """The `ChangeStream`. `others_given` says whether options that only suit a crossing were used."""
        from streamtrack.evaluation.changes import ChangeStream

        if not self.change_at:
            raise InputError("--change-size, --correlation and --in-drift need --change-at")
        model = model or ModelOptions()
        if others_given or replace(model, noise=None) != ModelOptions():
            raise InputError("--change-at goes only with --noise, --steps, --runs, --seed, --output and its own group")
        noise = 1.0 if model.noise is None else model.noise
        steps = max(self.change_at) + max(self.change_at[0], 1) if steps is None else steps
        return ChangeStream(steps, self.change_at, self.change_size, noise, self.correlation, self.in_drift)


def print_change_scores(stream: Any, runs: int, seed: int, json: bool) -> None:
    from streamtrack.evaluation.changes import score_methods

    scores = score_methods(stream, runs, seed)
    say(f"{runs:,} runs of {stream}. The scores of locate are mean squared errors, and all are in readings.")
    for name, score in scores.items():
        row = {"method": name} | asdict(score)
        if json:
            print_json(row)
        else:
            print_table([column.replace("_", " ") for column in row], [list(row.values())])
            print()
