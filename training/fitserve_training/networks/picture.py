"""The points and the fitted curves of a one-input network: as a file, and live in a window."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.registry import BackendFilter, backend_registry
from matplotlib.figure import Figure

from fitserve_core.model.report import FittedCurve

_SIZE = (7, 4.5)


def save_picture(curves: list[FittedCurve], title: str, path: Path) -> None:
    figure = Figure(figsize=_SIZE, layout="constrained")
    _draw(figure, curves, title)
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

    def show(self, curves: list[FittedCurve], title: str, seconds: float = 0.4) -> None:
        self._figure = self._figure or self._pyplot.figure("fitserve", figsize=_SIZE, layout="constrained")
        if self._pyplot.fignum_exists(self._figure.number):
            _draw(self._figure, curves, title)
            self._pyplot.pause(seconds)

    def close(self) -> None:
        if self._figure:
            self._pyplot.close(self._figure)


def _draw(figure: Figure, curves: list[FittedCurve], title: str) -> None:
    figure.clear()
    charts = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for index, (axes, curve) in enumerate(zip(charts, curves, strict=True)):
        axes.scatter(curve.x, curve.y, s=12, color="#4c78a8", alpha=0.6, label="data")
        axes.set_ylim(axes.get_ylim())  # an early curve can lie far from the points
        axes.plot(curve.grid, curve.frames[-1].y, color="#e45756", linewidth=2.5, label="network")
        axes.set_ylabel(f"outputs[{index}]" if len(curves) > 1 else "output")
        axes.spines[["top", "right"]].set_visible(False)
    charts[0].set_title(title)
    charts[0].legend(loc="upper center", frameon=False)
    charts[-1].set_xlabel("input")
