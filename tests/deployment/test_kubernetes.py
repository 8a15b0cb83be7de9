"""The manifests, on a real API server. It has no nodes, so no pod runs."""

import json
import os
import shutil
import subprocess
import uuid

import pytest
import trustme

from tests.deployment.support import ROOT
from tests.support.servers import Server, eventually, free_port

KUSTOMIZATIONS = sorted(ROOT.glob("serving/kubernetes/*/kustomization.yaml"))
COMPONENTS = [path.parent for path in KUSTOMIZATIONS if "kind: Component" in path.read_text()]
FOLDERS = [path.parent for path in KUSTOMIZATIONS if path.parent not in COMPONENTS]

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("etcd", "kube-apiserver", "kubectl"))),
    reason="it needs etcd, kube-apiserver and kubectl on PATH; conda-forge has them",
)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, port, token = tmp_path_factory.mktemp("cluster"), free_port(), uuid.uuid4().hex
    etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    trustme.CA().private_key_pem.write_to_path(folder / "key")
    (folder / "tokens").write_text(f"{token},tester,1,system:masters")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": etcd_url,
        "advertise-client-urls": etcd_url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
    }
    api_server = {
        "etcd-servers": etcd_url,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.0.0.0/24",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
        "disable-admission-plugins": "ServiceAccount",  # no controller is there to make the default one
    }
    client = {
        "kubeconfig": os.devnull,
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": folder / "apiserver.crt",
        "token": token,
        "cache-dir": folder / "cache",
    }

    def command(program, flags):
        return [program, *(f"--{name}={value}" for name, value in flags.items())]

    def kubectl(*arguments, given=None):
        return subprocess.run([*command("kubectl", client), *arguments], input=given, capture_output=True, text=True)

    with Server(command("etcd", etcd)), Server(command("kube-apiserver", api_server), http_port=port) as server:
        server.wait_for_ports()
        eventually(lambda: kubectl("get", "--raw=/readyz").returncode == 0, 120)
        yield kubectl


@pytest.fixture
def apply(kubectl):
    """Into a new namespace at the `restricted` level, where a warning is an error too."""
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": uuid.uuid4().hex, "labels": labels}}

    def apply(manifests):
        flags = ["--namespace", namespace["metadata"]["name"], "--warnings-as-errors", "--validate=strict"]
        return kubectl("apply", *flags, "--filename=-", "--output=json", given=manifests)

    apply(json.dumps(namespace)).check_returncode()
    return apply


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("components", [[], COMPONENTS], ids=["alone", "with components"])
def test_the_manifests_and_their_pods_are_admitted(kubectl, apply, tmp_path, folder, components):
    parts = {"resources": [folder], "components": components}
    (tmp_path / "kustomization.yaml").write_text(
        json.dumps(parts, default=lambda path: os.path.relpath(path, tmp_path))
    )
    applied = apply(kubectl("kustomize", tmp_path).stdout)
    assert (applied.returncode, applied.stderr) == (0, "")

    resources = json.loads(applied.stdout)["items"]
    names = {(each["kind"], each["metadata"]["name"]) for each in resources}
    pods = {
        each["metadata"]["name"]: each["spec"]["template"] for each in resources if "template" in each.get("spec", ())
    }
    assert {"gateway", "training", "releases"} <= pods.keys()
    for name, pod in pods.items():
        created = apply(
            json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod["spec"]})
        )
        assert (created.returncode, created.stderr) == (0, "")
        for volume in pod["spec"]["volumes"]:
            if claim := volume.get("persistentVolumeClaim"):
                assert ("PersistentVolumeClaim", claim["claimName"]) in names
            if (config := volume.get("configMap")) and not config.get("optional"):
                assert ("ConfigMap", config["name"]) in names


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("runAsNonRoot: true", "runAsNonRoot: false", 'would violate PodSecurity "restricted'),
        ("livenessProbe", "livelinessProbe", "unknown field"),
        ("mountPath: /tmp", "mountPath: /models", "must be unique"),
    ],
)
def test_a_wrong_manifest_is_refused(kubectl, apply, right, wrong, complaint):
    applied = apply(kubectl("kustomize", FOLDERS[0]).stdout.replace(right, wrong))
    assert applied.returncode != 0
    assert complaint in applied.stderr
