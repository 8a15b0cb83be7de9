"""Fit a Keras model, add it, see a worse one held back, and read its live error. It needs the `all` extra and pandas.

python examples/keras_model.py [FOLDER]

With FITSERVE_BACKEND set to the gRPC address of a TF Serving that follows FOLDER/models, that one does the predicting.
"""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import keras
import pandas
import tensorflow as tf

import fitserve

NUMBERS, CATEGORIES = ["area_m2", "bedrooms", "built", "station_km"], ["district", "garden"]

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(exist_ok=True)
models, records = folder / "models", folder / "records"

houses = pandas.read_csv(Path(__file__).with_name("houses.csv")).dropna()
training, holdout, live = houses[:-500], houses[-500:-200], houses[-200:]


def tensors(rows: pandas.DataFrame) -> dict[str, tf.Tensor]:
    numbers = {name: tf.constant(rows[[name]].to_numpy("float32")) for name in NUMBERS}
    return numbers | {name: tf.constant(rows[[name]].to_numpy().tolist()) for name in CATEGORIES}


def build() -> keras.Model:
    """A network that takes the columns as they are, since its scaling and vocabularies are layers."""
    inputs, features = {}, []
    for name, values in tensors(training).items():
        inputs[name] = keras.Input((1,), dtype=values.dtype.name, name=name)
        encoder = keras.layers.Normalization() if name in NUMBERS else keras.layers.StringLookup(output_mode="one_hot")
        encoder.adapt(values)
        features.append(encoder(inputs[name]))
    hidden = keras.layers.Dense(32, "relu")(keras.layers.Concatenate()(features))
    price = keras.layers.Rescaling(training.price.std(), training.price.mean())(keras.layers.Dense(1)(hidden))
    return keras.Model(inputs, price)


keras.utils.set_random_seed(0)
model = build()
model.compile(keras.optimizers.Adam(0.01), "mse")
model.fit(tensors(training), training.price.to_numpy(), batch_size=128, epochs=20, verbose=0)
model.save(folder / "houses.keras")
holdout.to_csv(folder / "holdout.csv", index=False)

# Add it, with rows that it did not learn from. It beats the baseline, so it is released.
fitserve.add(model, name="prices", data=holdout, target="price", models=models)

# A second one has seen only the cheap houses. It is stored, but the gate does not release it.
worse, cheap = build(), training[training.price < training.price.median()]
worse.compile(keras.optimizers.Adam(0.01), "mse")
worse.fit(tensors(cheap), cheap.price.to_numpy(), batch_size=128, epochs=20, verbose=0)
held = fitserve.add(worse, name="prices", data=holdout, target="price", models=models, quiet=True)
print(f"Version {held.version} was held back: {'; '.join(held.objections)}.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def predict_once_ready(client: fitserve.Client, rows: pandas.DataFrame) -> fitserve.Prediction:
    for _ in range(600):
        with suppress(fitserve.UnavailableError):
            return client.predict("prices", rows)
        time.sleep(0.2)
    raise SystemExit("The server did not start.")


# Serve it, and record its predictions under each row's id.
command, port = [sys.executable, "-m", "fitserve"], free_port()
places = [f"--models={models}", f"--record={records}"]
with subprocess.Popen([*command, "serve", *places, f"--port={free_port()}", f"--grpc-port={port}"]) as server:
    try:
        with fitserve.Client(f"127.0.0.1:{port}") as client:
            predict_once_ready(client, live.drop(columns="price"))
    finally:
        server.terminate()

# The true prices come later. Joined to the records, they give the live error.
live[["id", "price"]].to_csv(folder / "sold.csv", index=False)
printed = subprocess.check_output([*command, "outcomes", "prices", str(folder / "sold.csv"), *places, "--json"])
[figures] = json.loads(printed)["versions"]
own = ((model(tensors(live)).numpy().ravel() - live.price) ** 2).mean() ** 0.5
print(f"Live RMSE: {figures['error']:.0f} on {figures['rows']} rows. Keras itself has {own:.0f}.")
