"""What the Python peers share: a loaded signature, called as TensorFlow's guide shows."""

import tensorflow as tf


class Signature:
    def __init__(self, folder):
        self._model = tf.saved_model.load(folder)
        self._function = self._model.signatures["serving_default"]
        self.specs = self._function.structured_input_signature[1]

    def __call__(self, columns):
        outputs = self._function(**{name: tf.constant(columns[name], spec.dtype) for name, spec in self.specs.items()})
        return {name: tensor.numpy() for name, tensor in outputs.items()}


def as_json(array):
    return [text.decode() for text in array] if array.dtype == object else array.tolist()
