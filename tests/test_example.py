import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from fitserve_core.store import Store
from fitserve_core.store.writer import Writer
from tests.support import servers

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(name, folder, **variables):
    command, environment = [sys.executable, EXAMPLES / name, folder], servers.environment(**variables)
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_example_goes_from_a_frame_to_a_served_model(tmp_path):
    printed = run_example("from_a_frame.py", tmp_path)
    assert 80 <= int(re.search(r"The interval holds (\d+)%", printed)[1]) <= 99
    assert float(re.search(r"Version 1 is served, .* at most (\d+\.\d+)", printed)[1]) < 1


def test_a_keras_model_is_added_guarded_and_measured_live(tmp_path):
    """It runs over real TF Serving if that is installed."""
    with ExitStack() as running:
        variables = {}
        if servers.TF_SERVING:
            Writer(Store(tmp_path / "models")).derive_config()
            backend = running.enter_context(servers.model_server(tmp_path / "models/models.native.config", real=True))
            variables["FITSERVE_BACKEND"] = backend.grpc
        printed = run_example("keras_model.py", tmp_path, **variables)
    assert re.search(r"Version 2 was held back: .*worse than that of version 1", printed)
    live, own = re.search(r"Live RMSE: (\d+) on 200 rows. Keras itself has (\d+)", printed).groups()
    assert int(live) == pytest.approx(int(own), abs=1)
