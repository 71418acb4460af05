"""Tell when a hidden quantity crosses a limit, from noisy readings that arrive one at a time."""

from streamtrack.errors import InputError
from streamtrack.events import StopEvent
from streamtrack.fleet import Fleet
from streamtrack.model import Model
from streamtrack.tracker import Tracker
from streamtrack.version import __version__

__all__ = ["Fleet", "InputError", "Model", "StopEvent", "Tracker", "__version__"]
