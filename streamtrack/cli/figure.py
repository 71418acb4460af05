"""The file behind `--plot`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamtrack.cli.output import say
from streamtrack.errors import InputError


def check_plot_file(path: Path | None) -> None:
    """Refuse a figure that could not be saved, before the work that it would show."""
    if path is None:
        return
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path.name}")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}")


@contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, size: tuple[float, float] = (10, 5), **grid: Any
) -> Iterator[Any]:
    """Yield a flat array of axes, and save what was drawn on them."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=size, layout="constrained")
    yield canvas.subplots(rows, columns, squeeze=False, **grid).ravel()
    canvas.savefig(path, dpi=130)
    say(f"Drew {path}")
