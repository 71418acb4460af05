"""The layouts of format 1, which saved bare numbers. They are released, so this module never changes."""

from typing import Any

from streamtrack.state.codec import Lengths

MODES = 18


def _numbers(names: str, length: int | None = 1) -> dict[str, int | None]:
    return dict.fromkeys(names.split(), length)


DETECTOR = _numbers("now count")
FILTER = _numbers("mean age interval unevenness intervals since_gap")
GIVEN = {"filter": FILTER | _numbers("origin settled total rest total_variance covariance rest_variance wild_run")}
LEARNING = {
    "filter": FILTER
    | _numbers("origin known_variance warm last finest quantum repeats discards mean_change mean_square next_mix")
    | _numbers("repeated fixed_age fixed_total fixed_error fixed_variance"),
    "bank": _numbers("level slope level_variance covariance slope_variance scale weight", MODES)
    | _numbers("evidence readings mean calm previous elapsed steps"),
    "held": _numbers("count") | _numbers("values ages", 4) | _numbers("waited"),
    "long_run": _numbers("since level blocks drift recent swing sway"),
    "cycles": _numbers("heading extreme extreme_age high high_age low peaks period drift scatter"),
}
CHANGE = {
    "detector": DETECTOR
    | _numbers("warning")
    | _numbers("held held_times", 10)
    | _numbers("holding held_above spread spikes evidence"),
    "splits": _numbers("hull", None)
    | _numbers("lower upper best n origin total mean squares last steps")
    | _numbers("resolution low high two_valued shaped second third fourth"),
}
TREND = _numbers("bank", 84) | _numbers("origin then pace last move resolution n review chosen model share gain")
SHIRYAEV = {"detector": DETECTOR | _numbers("changed log_odds when scatter")}


def lengths(kind: str, settings: dict[str, Any]) -> Lengths:
    """The layout of a detector of this class, with these settings."""
    if kind == "ShiryaevDetector":
        return SHIRYAEV
    if kind == "ChangeDetector":
        return CHANGE | ({"trend": TREND} if settings["drift"] else {})
    model = settings.get("model", {})
    given = {"drift", "volatility", "noise"} <= model.keys() and "drift_std" not in model
    parts = {"detector": DETECTOR | _numbers("started alarm_side alarm_mark due_side past")}
    parts |= GIVEN if given else LEARNING
    if "confidence" in settings:
        parts["passage"] = {"alive": 1, "saved_grid": None, "saved_belief": 5 if given else 2}
    return parts


# The modes whose numbers a bank saved: the share of process noise, then slope noise, bends, growth, power and
# autocorrelation, as in `filters.modes.Mode`. The first has no slope. With a given drift, the second table held.
BANK = (
    *((share, 0, 0, 0, 0, 0) for share in (0, 0, 0.0014, 0.01, 0.05, 0.22, 0.72, 0.97)),
    *((0, 0, 7.5, 0, 0, 0), (0, 1e-5, 0, 0, 0, 0), (0.1, 2e-3, 0, 0, 0, 0), (0.5, 3, 0, 0, 0, 0)),
    *((0, 0, 3.2, 0, 1.4, 0), (0, 0, 1.8, 0, 3.6, 0), (0, 4e-8, 0, 0.02, 0, 0)),
    *((0.001, 0, 3, 0, 0, 0.45), (0.003, 0, 3, 0, 0, 0.87), (0.06, 0, 5, 0, 0, 0.62)),
)
GIVEN_DRIFT_BANK = tuple((1 / (1 + 3.1 ** (12.5 - j)) if j else 0, 0, 0, 0, 0, 0) for j in range(MODES))
