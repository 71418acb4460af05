"""Saved state: what a detector has learned, as a row of numbers and a layout that names them.

`codec` turns the parts of a detector into such a row and back, `envelope` wraps one as bytes, and `format1` and
`migration` bring in the rows of the first release, which had no layout. `Detector.restore` is the one way back in.
"""

from streamtrack.state.codec import DAMAGED, Layout, fields
from streamtrack.state.envelope import MAGIC, VERSION, pack, unpack

__all__ = ["DAMAGED", "MAGIC", "VERSION", "Layout", "fields", "pack", "unpack"]
