import shutil
import subprocess

import pytest

from tests.deployment.support import ROOT


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the working tree, without the models, specs and settings of the person who runs the tests."""
    copy = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!training/networks/*.toml"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy
