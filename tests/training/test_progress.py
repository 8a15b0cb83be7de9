import io
import queue
import threading

from rich.console import Console

from fitserve_training import progress


class Log(io.StringIO):
    def __init__(self):
        super().__init__()
        self.lines = queue.SimpleQueue()

    def write(self, text):
        self.lines.put(text)

    def wait_for(self, words):
        return any(words in self.lines.get(timeout=30) for _ in range(3000))


def test_a_log_gets_the_time_so_far_and_then_an_estimate(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    log, now = Log(), 0
    with progress.stage(Console(file=log, force_terminal=False, get_time=lambda: now), "Learning", 10) as on_round:
        now = 70
        assert log.wait_for("Learning: 0:01:10 so far\n")
        on_round()
        now = 130
        on_round()
        assert log.wait_for("Learning: 0:02:10 so far, about 0:08:00 to go\n")


def test_a_short_stage_leaves_no_line_and_no_thread(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 3600)
    log, threads = io.StringIO(), set(threading.enumerate())
    with progress.stage(Console(file=log, force_terminal=False), "Reading"):
        pass
    assert log.getvalue() == ""
    assert set(threading.enumerate()) <= threads
