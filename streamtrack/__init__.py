"""Tell when a hidden quantity crosses a limit, from noisy readings that arrive one at a time."""

from streamtrack.errors import InputError
from streamtrack.events import StopEvent
from streamtrack.model import Model
from streamtrack.version import __version__

__all__ = ["InputError", "Model", "StopEvent", "__version__"]
