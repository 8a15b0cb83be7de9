"""The points and the fitted curve of a one-input network: as a file, and live in a window."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.registry import BackendFilter, backend_registry
from matplotlib.figure import Figure

from fitserve_core.model.report import FittedCurve

_SIZE = (7, 4.5)


def save_picture(curve: FittedCurve, title: str, path: Path) -> None:
    figure = Figure(figsize=_SIZE, layout="constrained")
    _draw(figure, curve, title)
    figure.savefig(path, dpi=120)


class Window:
    """Opens when it is first shown, and stays shut once the user has closed it."""

    def __init__(self) -> None:
        from matplotlib import pyplot  # it looks for a screen, which only --live needs

        self._pyplot = pyplot
        self._figure: Any = None

    @property
    def has_screen(self) -> bool:
        offscreen = backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)  # type: ignore[no-untyped-call]
        return matplotlib.get_backend().lower() not in offscreen

    def show(self, curve: FittedCurve, title: str, seconds: float = 0.4) -> None:
        self._figure = self._figure or self._pyplot.figure("fitserve", figsize=_SIZE, layout="constrained")
        if self._pyplot.fignum_exists(self._figure.number):
            _draw(self._figure, curve, title)
            self._pyplot.pause(seconds)

    def close(self) -> None:
        if self._figure:
            self._pyplot.close(self._figure)


def _draw(figure: Figure, curve: FittedCurve, title: str) -> None:
    figure.clear()
    axes = figure.add_subplot(title=title, xlabel="input", ylabel="output")
    axes.scatter(curve.x, curve.y, s=12, color="#4c78a8", alpha=0.6, label="data")
    axes.set_ylim(axes.get_ylim())  # an early curve can lie far from the points
    axes.plot(curve.grid, curve.frames[-1].y, color="#e45756", linewidth=2.5, label="network")
    axes.legend(loc="upper center", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
