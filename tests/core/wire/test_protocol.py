import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from scripts import generate_protocol


def test_the_descriptors_are_those_of_the_official_package():
    assert FileDescriptorSet.FromString(generate_protocol.TARGET.read_bytes()) == generate_protocol.descriptor_set()


@pytest.mark.parametrize("order", [1, -1])
def test_the_client_and_the_official_stubs_do_not_clash(order):
    modules = ["fitserve", "tensorflow_serving.apis.prediction_service_pb2_grpc"][::order]
    result = subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
