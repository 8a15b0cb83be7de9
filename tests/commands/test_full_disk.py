import resource

from fitserve_core.store import Store
from tests.support import servers


def test_training_names_the_write_that_failed_and_stores_nothing(tmp_path):
    def allow_only_tiny_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    result = servers.fitserve("train", "bp", "--models", tmp_path, preexec_fn=allow_only_tiny_files)
    assert (result.returncode, result.stderr) == (1, "error: bp: cannot write the model: File too large\n")
    assert Store(tmp_path).names() == []
