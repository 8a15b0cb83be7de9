import re
import subprocess
import sys
from pathlib import Path

from tests.support import servers

EXAMPLE = Path(__file__).parents[1] / "examples/from_a_frame.py"


def test_the_example_goes_from_a_frame_to_a_served_model(tmp_path):
    run = subprocess.run(
        [sys.executable, EXAMPLE, tmp_path], env=servers.environment(), capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stderr
    assert 80 <= int(re.search(r"The interval holds (\d+)%", run.stdout)[1]) <= 99
    assert float(re.search(r"Version 1 is served, .* at most (\d+\.\d+)", run.stdout)[1]) < 1
