"""Real servers on loopback, for the tests and the drills."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

FITSERVE = [sys.executable, "-m", "fitserve"]
TF_SERVING = shutil.which("tensorflow_model_server")
BACKENDS = ("embedded", "model-server", "tf-serving")
_AS_DEPLOYED = "--tensorflow_inter_op_parallelism=64"


def environment(**variables):
    """This process's, without any fitserve settings of the person who runs the tests."""
    return {name: value for name, value in os.environ.items() if not name.startswith("FITSERVE_")} | variables


def fitserve(*arguments, env=None, **options):
    """Run a command to its end."""
    command = [*FITSERVE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment(**env or {}), **options)


_issued_ports = set()


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _issued_ports:
            _issued_ports.add(port)
            return port


def is_open(port, host="127.0.0.1"):
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def eventually(condition, seconds=60):
    """The first true result of `condition`."""
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"it did not happen in {seconds} seconds"
        time.sleep(0.05)
    return result


class Server:
    """A process that is stopped, with all its children, at the end of a `with` block."""

    def __init__(self, command, *, http_port=None, grpc_port=None, host="127.0.0.1", env=None, cwd=None):
        self.host, self.http_port, self.grpc_port = host, http_port, grpc_port
        self.url, self.grpc = f"http://{host}:{http_port}", f"{host}:{grpc_port}"
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=environment(**env or {}),
            cwd=cwd,
            start_new_session=True,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def wait_for_ports(self):
        def listening():
            assert self.process.poll() is None, self.output
            return all(is_open(port, self.host) for port in (self.http_port, self.grpc_port) if port)

        eventually(listening, 300)
        return self

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def post(self, path, body=None, **options):
        """`body` goes as JSON, unless it is text or bytes already."""
        sent = {"data": body.encode() if isinstance(body, str) else body}
        return requests.post(
            self.url + path, timeout=60, **(sent if isinstance(body, str | bytes) else {"json": body}), **options
        )

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += [child] if "spawn_main" in " ".join(child.cmdline()) else []
        return found

    def signal(self, number):
        """To the whole process group, as a terminal sends Ctrl-C."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.signal(signal.SIGKILL)
        self.process.wait()
        self._log.close()


@contextmanager
def model_server(config, *flags, real=False, grpc_port=None, host="127.0.0.1", env=None):
    """`fitserve model-server` or the `real` TF Serving, following a config file."""
    http_port, grpc_port = free_port(), grpc_port or free_port()
    program = [TF_SERVING, "--num_load_threads=4"] if real else [*FITSERVE, "model-server", f"--host={host}"]
    command = [
        *program,
        f"--port={grpc_port}",
        f"--rest_api_port={http_port}",
        f"--model_config_file={config}",
        "--model_config_file_poll_wait_seconds=1",
        "--grpc_max_threads=64",
        *flags,
    ]
    with Server(command, http_port=http_port, grpc_port=grpc_port, host=host, env=env) as server:
        yield server.wait_for_ports()


@contextmanager
def gateway(models, *flags, backend=None, env=None):
    """`fitserve serve`: on the embedded model server, or in front of the address `backend`."""
    http_port, grpc_port = free_port(), free_port()
    serving = ["--grpc-port", grpc_port, *(["--backend", backend] if backend else [])]
    command = [*FITSERVE, "serve", "--models", models, "--port", http_port, *serving, *flags]
    with tempfile.TemporaryDirectory() as state:  # drift counts outlive a gateway there
        env = {"XDG_STATE_HOME": state, **(env or {})}
        with Server(command, http_port=http_port, grpc_port=grpc_port, env=env) as server:
            yield server.wait_for_ports()


@dataclass
class Stack:
    gateway: Server
    model_server: Server
    """The same as `gateway` on the embedded backend."""


@contextmanager
def stack(backend, models, *flags, env=None):
    """A ready gateway over one of BACKENDS, serving the store `models`."""
    with ExitStack() as running:
        if backend == "embedded":
            front = back = running.enter_context(gateway(models, *flags, env=env))
        else:
            config = Path(models) / "models.native.config"
            back = running.enter_context(model_server(config, _AS_DEPLOYED, real=backend == "tf-serving"))
            front = running.enter_context(gateway(models, *flags, backend=back.grpc, env=env))
        eventually(lambda: front.get("/readyz").ok)
        yield Stack(front, back)
