"""What docker-compose.yml comes to. It needs Compose, but no engine."""

import json

import pytest

from tests.deployment.support import ROOT, Compose


def services(*files, **variables):
    return json.loads(
        Compose(ROOT, "fitserve")(*(f"--file={file}" for file in files), "config", "--format=json", **variables)
    )["services"]


def test_the_default_is_the_gpu_image_with_a_gpu_reserved():
    server = services()["tf-serving"]
    assert server["image"] == "tensorflow/serving:2.19.0-gpu"
    assert [device["capabilities"] for device in server["deploy"]["resources"]["reservations"]["devices"]] == [["gpu"]]


def test_the_cpu_switch_reserves_nothing():
    server = services(FITSERVE_DEVICE="cpu")["tf-serving"]
    assert server["image"] == "tensorflow/serving:2.19.0"
    assert "deploy" not in server


@pytest.mark.parametrize(("device", "tag"), [("cpu", "2.20.0"), ("gpu", "2.20.0-gpu")])
def test_the_image_version_is_a_variable(device, tag):
    server = services(FITSERVE_DEVICE=device, FITSERVE_TF_SERVING_VERSION="2.20.0")["tf-serving"]
    assert server["image"] == f"tensorflow/serving:{tag}"


def test_ports_stay_on_loopback_whatever_host_is_set():
    ports = [port for service in services(FITSERVE_HOST="0.0.0.0").values() for port in service.get("ports", ())]
    assert {(port["host_ip"], port["published"]) for port in ports} == {("127.0.0.1", "8080"), ("127.0.0.1", "8500")}


def test_only_training_can_write_to_the_store():
    mounts = [(name, mount) for name, service in services().items() for mount in service["volumes"]]
    writable = {(name, mount["target"]) for name, mount in mounts if not mount.get("read_only")}
    assert writable == {
        ("training", "/models"),
        ("tf-serving", "/run/tf-serving"),
        ("gateway", "/records"),
        ("gateway", "/state"),
    }


def test_tf_serving_has_no_network_unless_its_port_is_asked_for():
    private = services()["tf-serving"]
    assert (private["network_mode"], private.get("ports")) == ("none", None)
    [port] = services("docker-compose.yml", "serving/tf-serving/raw-port.yml")["tf-serving"]["ports"]
    assert (port["host_ip"], port["published"], port["target"]) == ("127.0.0.1", "8510", 8500)
