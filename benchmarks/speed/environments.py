"""Each peer's own Python environment, kept between runs."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HOME = Path.home() / ".cache/fitserve-peers"
RELEASE = "ad745f6"
"""The commit of the last release."""
PEERS = {
    "kserve": ["kserve==0.21.0"],
    "mlserver": ["mlserver==1.7.1", "lightgbm==4.7.0", "scikit-learn"],
    "tutorial": ["flask", "gunicorn", "tensorflow-serving-api==2.21.0"],
    "release": [f"fitserve[all] @ git+{Path(__file__).parents[2].as_uri()}@{RELEASE}"],
}
_WITHOUT_TENSORFLOW = {"forecasters": ["statsforecast==2.1.1", "mlforecast==1.1.0", "lightgbm==4.7.0"]}


def programs(peer):
    """The environment's bin folder. It is installed on first use, and a server's has our TensorFlow."""
    packages = _WITHOUT_TENSORFLOW.get(peer) or [*PEERS[peer], f"tensorflow=={version('tensorflow')}"]
    folder = HOME / peer
    done = folder / "installed"
    if not done.exists() or done.read_text().splitlines() != packages:
        print(f"Installing {peer} in {folder}", flush=True)
        uv = [sys.executable, "-m", "uv", "--quiet"]  # pip finds no solution for MLServer beside TensorFlow
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *packages], check=True)
        done.write_text("\n".join(packages))
    return folder / "bin"
