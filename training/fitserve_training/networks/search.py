"""Training a network from one start after another, until one reaches the spec's loss."""

import math
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress

from fitserve_core.errors import TrainingError
from fitserve_training.networks.data import Parameters, Points, first_parameters
from fitserve_training.networks.journal import Journal
from fitserve_training.networks.network import Descent
from fitserve_training.networks.picture import Window, save_picture
from fitserve_training.networks.spec import NetworkSpec, TrainingSpec

STARTS = 6
PRINT_EVERY = 50
REDRAW_EVERY = 100


class Outcome(NamedTuple):
    parameters: Parameters
    loss: float
    journal: Journal


class Search(NamedTuple):
    spec: NetworkSpec
    training: TrainingSpec
    points: Points
    console: Console
    logs: Path
    live: bool = False

    def run(self) -> Outcome:
        starts = STARTS if self.spec.starts_at_random else 1
        target = self.training.target_loss
        losses = []
        with ExitStack() as cleanup:
            window = self._window(cleanup)
            for start in range(1, starts + 1):
                outcome = self._descend(start, window)
                if math.isfinite(outcome.loss) and (target is None or outcome.loss <= target):
                    self._draw(outcome, window)
                    return outcome
                losses.append(outcome.loss)
                if start < starts:
                    self.console.print(f"{self._miss([outcome.loss])}; trying start {start + 1} of {starts}")
        tried = f" in {starts} starts" if starts > 1 else ""
        raise TrainingError(
            f"{self._miss(losses)}{tried}, so nothing was stored or released. Try another learning_rate or more steps."
        )

    def _descend(self, start: int, window: Window | None) -> Outcome:
        descent = Descent(self.spec, self.training, self.points, first_parameters(self.spec, start))
        printed = [*range(0, self.training.steps, PRINT_EVERY), self.training.steps]
        with (
            closing(Journal(descent, self.points, printed, self.logs / f"start-{start}")) as journal,
            Progress(console=self.console, transient=True, disable=not self.console.is_terminal) as progress,
        ):
            bar = progress.add_task("training", total=self.training.steps)
            for before, step in pairwise([0, *journal.steps]):
                loss = descent.advance(step - before)
                if step % PRINT_EVERY == 0 or step == self.training.steps or not math.isfinite(loss):
                    self.console.print(f"  step {step:>5}  loss {loss:.6g}")
                if not math.isfinite(loss):
                    break
                journal.record(step, loss)
                progress.update(bar, completed=step)
                if window and journal.curves and step % REDRAW_EVERY == 0:
                    window.show(journal.curves, _title(step, loss))
        return Outcome(descent.parameters(), loss, journal)

    def _window(self, cleanup: ExitStack) -> Window | None:
        if not self.live:
            return None
        if self.spec.width != 1:
            self.console.print("--live draws only networks with one input, so no window opens.")
            return None
        window = cleanup.enter_context(closing(Window()))
        if not window.has_screen:
            self.console.print(
                "--live found no screen (or no Tk or Qt to draw with). Training goes on without a window."
            )
            return None
        return window

    def _draw(self, outcome: Outcome, window: Window | None) -> None:
        if curves := outcome.journal.curves:
            title = _title(self.training.steps, outcome.loss)
            save_picture(curves, title, self.logs / "fit.png")
            self.console.print(f"Picture of the fit: {self.logs / 'fit.png'}")
            if window:
                window.show(curves, title, seconds=2)

    def _miss(self, losses: list[float]) -> str:
        if finite := list(filter(math.isfinite, losses)):
            return f"the loss {min(finite):.6g} missed the target {self.training.target_loss:g}"
        return "the loss was not finite"


def _title(step: int, loss: float) -> str:
    return f"step {step:,}, loss {loss:.4g}"
