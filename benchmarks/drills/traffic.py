"""Callers who check every answer. Version N of the model `line` computes N * x."""

import http.client
import itertools
import json
import threading
import time
from collections import Counter

_MOST_SECONDS = 900


class Traffic:
    """Sends distinct rows over kept-alive connections, for the length of a `with` block or up to `limit` requests."""

    def __init__(self, gateway, connections, limit=2_000_000):
        self.outcomes = Counter()
        """By "version N" for a right answer, else by what went wrong."""
        self.slowest = self.slowest_refusal = 0.0
        self._gateway = gateway
        self._numbers = itertools.count()
        self._limit = limit
        self._stop_at = time.monotonic() + _MOST_SECONDS
        self._lock = threading.Lock()
        self._callers = [threading.Thread(target=self._call) for _ in range(connections)]

    def __enter__(self):
        for caller in self._callers:
            caller.start()
        return self

    def __exit__(self, *exception):
        self._stop_at = 0
        self.wait()

    def wait(self):
        for caller in self._callers:
            caller.join()

    @property
    def total(self):
        with self._lock:
            return self.outcomes.total()

    @property
    def failures(self):
        with self._lock:
            return {outcome: count for outcome, count in self.outcomes.items() if not outcome.startswith("version")}

    def _call(self):
        connection = http.client.HTTPConnection("127.0.0.1", self._gateway.http_port, timeout=60)
        while time.monotonic() < self._stop_at and (number := next(self._numbers)) < self._limit:
            x, began = number % 100_000 + 1, time.monotonic()
            try:
                connection.request("POST", "/predict/line", f"[{x}]".encode())
                response = connection.getresponse()
                outcome = _judge(x, response.status, json.loads(response.read()))
            except (OSError, http.client.HTTPException):
                connection.close()
                outcome = "lost connection"
                time.sleep(0.05)
            with self._lock:
                self.outcomes[outcome] += 1
                self.slowest = max(self.slowest, time.monotonic() - began)
                if outcome == "status 503":
                    self.slowest_refusal = max(self.slowest_refusal, time.monotonic() - began)
        connection.close()


def _judge(x, status, reply):
    if status != 200:
        return f"status {status}"
    return f"version {reply['version']}" if reply["predictions"] == [[reply["version"] * x]] else "wrong answer"
