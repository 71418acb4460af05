"""The one error that bad input raises, and the checks of a numeric setting."""

import math
from numbers import Real

# Readings, times and settings beyond this would overflow once they are squared and multiplied.
LARGEST = 1e60


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the place, and nothing was changed."""

    def __init__(self, message: object = "", *, setting: str = "", cause: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting  # the one at fault, where that is known
        self.cause = cause or str(message)  # without a batch's index or advice, for a caller that has its own


def at_index(index: int, cause: object, key: object = None) -> InputError:
    """The error for one row of a batch."""
    if key is None:
        return InputError(f"at index {index}: {cause}", cause=str(cause))
    return InputError(f"at index {index}, key {key!r:.60}: {cause}", cause=f"key {key!r:.60}: {cause}")


def number(name: str, value: object, *, least: float = -math.inf, positive: bool = False) -> float:
    """Return a setting as a finite float, or refuse it by name."""
    # Floats come first, since an abstract class is slow to check.
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise InputError(f"{name} must be a number, not {value!r:.40}", setting=name)
    if not -LARGEST <= value <= LARGEST:  # type: ignore[operator]
        raise InputError(f"{name} must be finite and at most {LARGEST:g} in size, not {value!r:.40}", setting=name)
    result = float(value)
    if result < least:
        raise InputError(f"{name} must be at least {least:g}, not {result:g}", setting=name)
    if positive and result <= 0:
        raise InputError(f"{name} must be above 0, not {result:g}", setting=name)
    return result


def chance(name: str, value: object) -> float:
    """Return a setting that must lie strictly between 0 and 1."""
    result = number(name, value)
    if not 0 < result < 1:
        raise InputError(f"{name} must be between 0 and 1, such as 0.95, not {result:g}", setting=name)
    return result
