"""From a DataFrame to a served model. It needs fitserve's `all` extra, and pandas.

python examples/from_a_frame.py [STORE]
"""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas

import fitserve

models = Path(sys.argv[1] if len(sys.argv) > 1 else "models")

houses = pandas.read_csv(Path(__file__).with_name("houses.csv"), index_col="id", parse_dates=["sold"])
new = houses.sample(200, random_state=0)
known = houses.drop(new.index)

# Train. The version is stored in `models`, and released if it passes the gate.
trained = fitserve.train(known, target="price", name="house-prices", models=models)

# Predict in this process. The reply has the frame's index, so it joins.
model = fitserve.load("house-prices", trained.version, models)
scored = new.join(model.predict(new).to_pandas())
print(scored[["price", "prediction", "lower", "upper", "notices"]].head().round().to_string())
print(f"The interval holds {scored.price.between(scored.lower, scored.upper).mean():.0%} of the new prices.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def once_ready(client: fitserve.Client, rows: pandas.DataFrame) -> fitserve.Prediction:
    for _ in range(600):
        with suppress(fitserve.UnavailableError):
            return client.predict("house-prices", rows)
        time.sleep(0.2)
    raise SystemExit("The server did not start.")


# Serve it, as `fitserve serve` in another terminal would, and ask again.
port = free_port()
options = [f"--models={models}", f"--port={free_port()}", f"--grpc-port={port}"]
with subprocess.Popen([sys.executable, "-m", "fitserve", "serve", *options]) as server:
    try:
        with fitserve.Client(f"127.0.0.1:{port}") as client:
            reply = once_ready(client, new)
    finally:
        server.terminate()
gap = (reply.to_pandas().prediction - scored.prediction).abs().max()
print(f"Version {reply.version} is served, and differs from this process by at most {gap:.2f}.")
