"""What every way of deploying fitserve must answer, and a Compose project to ask."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import requests

from tests.support.servers import environment

ROOT = Path(__file__).parents[2]

BUILT_IN_ANSWERS = {
    "bp": ([5, 10], pytest.approx([0.8910897, 0.9043299], abs=1e-6)),
    "quadratic": ([0.5], pytest.approx([0.5**2 + 1], abs=0.1)),
    "quadratic-wide": ([1.5], pytest.approx([1.5**2 - 0.5], abs=0.2)),
}


def run(*command, env=None, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1800,
        env=environment(**env or {}),
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def predict(url, model, row, **options):
    return requests.post(f"{url}/predict/{model}", json=[row], timeout=60, **options)


class Compose:
    """`docker compose` on one project, with the given variables and none from a .env file."""

    def __init__(self, folder, project, **variables):
        if shutil.which("docker-compose"):
            program = ["docker-compose"]
        elif shutil.which("docker") and subprocess.run(["docker", "compose"], capture_output=True).returncode == 0:
            program = ["docker", "compose"]
        else:
            pytest.skip("Docker Compose is not installed")
        self.folder, self.project, self.variables = folder, project, variables
        self._command = [*program, "--project-name", project, "--env-file", os.devnull]

    def __call__(self, *arguments, **variables):
        return run(*self._command, *arguments, cwd=self.folder, env=self.variables | variables)
