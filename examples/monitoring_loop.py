"""A tracker in a monitoring loop: it is told only the level, and warns two days before a disk is full."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from streamtrack import Tracker


def poll_disk() -> Iterator[tuple[datetime, float | None]]:
    """Stands in for your sensor: hourly use in percent, with noise, lost polls and one wild reading."""
    rng = np.random.default_rng(0)
    for hour in range(24 * 20):
        used = 250.0 if hour == 100 else 60 + 0.07 * hour + rng.normal(0, 1.5)
        yield datetime(2026, 5, 1) + timedelta(hours=hour), None if rng.random() < 0.05 else used


def main() -> None:
    tracker = Tracker(above=90, lead=timedelta(days=2))
    for when, used in poll_disk():
        event = tracker.update(used, when)
        if event and event.kind == "warning":
            print(f"{when}: expected to pass 90% between {event.soonest:%d %b %H:%M} and {event.latest:%d %b %H:%M}")
        elif event:
            print(f"{when}: has passed 90%; the estimate is {event.estimate:.1f} +- {tracker.std:.1f}")


if __name__ == "__main__":
    main()
