from typing import Any

compiled: bool

def address(item: float) -> Any: ...
