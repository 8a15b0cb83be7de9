"""Keras models of the usual kinds, each with labelled rows. The labels are drawn from the model, so none is trained."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from fitserve_training.framework import keras, tf

layers = keras.layers
CITIES = [" Oslo", " Lima", " lima", "?"]
"""As in the census table, they follow a space. Two differ only in case, and one marks a gap."""


@dataclass
class Case:
    model: keras.Model
    inputs: object
    """As Keras takes them."""
    table: pd.DataFrame
    classes: tuple = ()
    to_probabilities: object = None

    def predictions(self, model=None):
        """Keras's own: a value for each row, or a probability for each class."""
        outputs = np.asarray((model or self.model)(self.inputs, training=False), float)
        return self.to_probabilities(outputs) if self.classes else outputs.ravel()

    def error(self, model=None):
        predictions = self.predictions(model)
        if not self.classes:
            return np.sqrt(np.mean((predictions - self.table.y) ** 2))
        return -np.log(predictions[np.arange(len(predictions)), self.indices]).mean()

    def accuracy(self, model=None):
        return np.mean(self.predictions(model).argmax(axis=1) == self.indices)

    @property
    def indices(self):
        return np.array(list(map(self.classes.index, self.table.y)))

    def labelled(self):
        random, predictions = np.random.default_rng(1), self.predictions()
        if self.classes:
            labels = [self.classes[random.choice(len(row), p=row / row.sum())] for row in predictions]
        else:
            labels = predictions + random.normal(0, 0.2 * predictions.std(), len(predictions))
        self.table = self.table.assign(id=[f"r{row}" for row in range(len(labels))], y=labels)
        return self


def dense(units, activation=None, size=1.0, **options):
    """A layer whose weights are the same in every run."""
    return layers.Dense(units, activation, kernel_initializer=keras.initializers.RandomNormal(0, size, 1), **options)


def regression(size=1.0, rows=300):
    """Sequential with one matrix, batch normalisation and dropout. `size` scales its last layer."""
    random = np.random.default_rng(0)
    x = random.normal([0, 100, 5], [1, 20, 0.1], (rows, 3)).astype("float32")
    scaling = layers.Normalization(mean=[0, 100, 5], variance=[1, 400, 0.01])
    hidden = dense(8, "relu"), layers.BatchNormalization(), layers.Dropout(0.5)
    model = keras.Sequential([keras.Input((3,)), scaling, *hidden, dense(1, size=size)])
    return Case(model, x, pd.DataFrame(x, columns=["a", "b", "c"])).labelled()


def binary(size=1.0, rows=300):
    """Functional, with named inputs of both shapes and three dtypes, lookups, a sigmoid and text labels."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Home City": random.choice(CITIES, rows),
            "age": random.normal(40, 9, rows),
            "plan": random.choice([3, 7], rows),
        }
    )
    inputs = {
        "age": keras.Input((1,), name="age"),
        "Home City": keras.Input((1,), dtype="string", name="Home City"),
        "plan": keras.Input((), dtype="int64", name="plan"),
    }
    features = [
        layers.Normalization(mean=40, variance=81)(inputs["age"]),
        layers.StringLookup(vocabulary=CITIES, output_mode="one_hot")(inputs["Home City"]),
        layers.IntegerLookup(vocabulary=[3, 7], output_mode="one_hot")(inputs["plan"]),
    ]
    model = keras.Model(inputs, dense(1, "sigmoid", 2 * size)(layers.Concatenate()(features)))
    tensors = {
        "age": tf.constant(table[["age"]].to_numpy("float32")),
        "Home City": tf.constant(table[["Home City"]].to_numpy().tolist()),
        "plan": tf.constant(table.plan.to_numpy()),
    }
    return Case(model, tensors, table, ("left", "stayed"), lambda p: np.hstack([1 - p, p])).labelled()


def multiclass(size=1.0, rows=300):
    """Logits for whole-number labels."""
    x = np.random.default_rng(0).normal(size=(rows, 4)).astype("float32")
    model = keras.Sequential([keras.Input((4,)), dense(3, size=2 * size)])
    return Case(model, x, pd.DataFrame(x, columns=list("abcd")), (0, 1, 2), lambda z: softmax(z, axis=1)).labelled()


def images(folder, size=1.0, rows=300):
    """A softmax on pixels from 0 to 1, with a table of paths that start at `folder`."""
    random = np.random.default_rng(0)
    pixels = (random.integers(0, 200, (rows, 1, 1, 3)) + random.integers(0, 55, (rows, 4, 4, 3))).astype("uint8")
    (folder / "images").mkdir(exist_ok=True)
    for row, image in enumerate(pixels):
        (folder / f"images/{row}.png").write_bytes(tf.io.encode_png(image).numpy())
    kernel, bias = keras.initializers.Constant(np.eye(3)[None, None]), keras.initializers.Constant(-0.5)
    stages = layers.Conv2D(3, 1, kernel_initializer=kernel, bias_initializer=bias), layers.GlobalAveragePooling2D()
    model = keras.Sequential([keras.Input((4, 4, 3)), *stages, dense(3, "softmax", 8 * size)])
    table = pd.DataFrame({"file": [f"images/{row}.png" for row in range(rows)]})
    return Case(model, (pixels / 255).astype("float32"), table, ("cat", "dog", "fox"), lambda p: p).labelled()
