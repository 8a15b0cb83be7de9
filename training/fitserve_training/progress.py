"""Showing what a long training is doing: a bar on a terminal, and a line now and then in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

SECONDS_BETWEEN_LINES = 10.0
_SECONDS_REMEMBERED = 3600
"""The estimate needs two rounds within this time."""


@contextmanager
def stage(console: Console, description: str, rounds: int | None = None) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each round. The stage may end before its last one."""
    bar = Progress(
        TextColumn(description),
        BarColumn(bar_width=15),
        _Times(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=_SECONDS_REMEMBERED,
    )
    task, ended = bar.add_task(description, total=rounds), threading.Event()

    def write_lines() -> None:
        while not console.is_terminal and not ended.wait(SECONDS_BETWEEN_LINES):
            console.print(f"{description}: {_times(bar.tasks[0])}")

    writer = threading.Thread(target=write_lines)
    with bar:
        writer.start()
        try:
            yield lambda: bar.advance(task)
        finally:
            ended.set()
            writer.join()


class _Times(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_times(task))


def _times(task: Task) -> str:
    so_far, left = f"{timedelta(seconds=round(task.elapsed or 0))} so far", task.time_remaining
    return f"{so_far}, about {timedelta(seconds=left)} to go" if left else so_far
