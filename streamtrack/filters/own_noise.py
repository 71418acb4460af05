"""A reading that comes with its own variance: it needs no start-up, and is judged and weighed by that variance."""

import cython

from streamtrack.filters import sizes
from streamtrack.filters.base import Belief, Filter
from streamtrack.filters.screen import Screen

if not cython.compiled:  # compiled, it comes in through the .pxd
    from streamtrack.filters.window import gate

WINDOW, FEWEST_TO_JUDGE = sizes.WINDOW, sizes.RECENT


def step_with_noise(screen: Screen, source: Filter, y: float, age: float, variance: float) -> bool:
    """`Screen.step` for such a reading."""
    before, started, belief = source.mean, source.is_started(), Belief()
    if not started and screen.is_young():
        screen.skip_start_up(True)
    source.predict(age, True)
    screen.window.add(y, age)
    screen.since, screen.seen = min(screen.since + 1, WINDOW), max(screen.seen, min(screen.seen + 1, WINDOW))
    if started and screen.rejects and source.sample_size() >= FEWEST_TO_JUDGE:
        off, reach = y - source.expected(), gate(source.sample_size())
        source.describe(belief)
        if off * off > reach * reach * (belief.variance + variance):
            return screen.reject(source, y, before)
    screen.run, screen.votes = 0, max(screen.votes - 1, 0)
    source.measure(y, variance)
    # The window and the history weigh all readings alike, so they get what this one has made of the estimate.
    screen.window.values[0] = source.expected()
    return False
