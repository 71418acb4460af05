"""From the fields that a `ChangeDetector` saved in format 1 to today's."""

from streamtrack.filters.sizes import WINDOW
from streamtrack.state.codec import Fields


def change_detector(named: Fields) -> Fields:
    """Its held readings were two lists, oldest first. They are now a window, newest first."""
    old = named["detector"]
    old["mean_move"] = old.pop("spread")
    count = int(old.pop("holding")[0])
    values, ages = ([*old.pop(name)[:count][::-1], *[0.0] * (WINDOW - count)] for name in ("held", "held_times"))
    return named | {"held": {"count": [count], "values": values, "ages": ages}}
