"""What every live source gives to `watch`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch

Say: TypeAlias = Callable[[str], None]
Arrivals: TypeAlias = list[tuple[Form, Batch]]  # each batch has keys


@dataclass
class Counts:
    """What became of the readings since the process started."""

    taken: int = 0  # missing ones included
    missing: int = 0
    bad: int = 0
    late: int = 0  # those with a wild time included
    repeated: int = 0
    problem: str | None = None  # why a recent one was bad or late
    steps: int = 0  # of keys' clocks
    step: str | None = None  # a recent one

    def refuse(self, count: int, problem: str | None) -> None:
        self.bad += count
        self.problem = problem

    def __str__(self) -> str:
        taken = f"{self.taken:,} reading{'s' * (self.taken != 1)} ({self.missing:,} missing)"
        return f"{taken}, {self.bad:,} bad, {self.late:,} late, {self.repeated:,} repeated"


class Source:
    """Reads only when it is asked to, so what comes too fast waits in the pipe, the file or the broker."""

    ended = False
    behind = False  # more was waiting when `poll` returned
    connected = True
    mixed = False  # its readings come from many senders, so one in an unfit form says nothing of the rest

    def poll(self, timeout: float) -> Arrivals:
        """What has arrived, after waiting up to `timeout` seconds for anything."""
        raise NotImplementedError

    @property
    def position(self) -> Any:
        """Where it stands after the latest `poll`, as a JSON value."""
        raise NotImplementedError

    @property
    def owes(self) -> bool:
        """Whether a sender waits for `acknowledge`."""
        return False

    def acknowledge(self) -> None:
        """Called once all that `poll` gave has been committed."""

    def close(self) -> None:
        """Let go of the source."""
