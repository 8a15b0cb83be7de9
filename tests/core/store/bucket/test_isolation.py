import subprocess
import sys

import pytest

# Signing sends nothing, and shows where a request would go and with which key.
SIGN = """
import datetime, os, obstore
assert os.environ["AWS_ACCESS_KEY_ID"] and os.environ["AWS_METADATA_ENDPOINT"].startswith("http://127.0.0.1:")
print(obstore.sign(obstore.store.from_url("s3://any"), "GET", "key", datetime.timedelta(seconds=1)))
"""


@pytest.fixture(scope="session")
def signed():
    return subprocess.check_output([sys.executable, "-c", SIGN], text=True)


def test_a_process_that_no_test_has_pointed_at_a_server_stays_on_loopback(signed):
    assert signed.startswith("http://127.0.0.1:")
    assert "Credential=tester" in signed
