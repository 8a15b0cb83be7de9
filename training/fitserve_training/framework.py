"""TensorFlow and Keras, started quietly. Import them from here."""

import logging
import os

from fitserve_core.quiet import starting_tensorflow

os.environ["KERAS_BACKEND"] = "tensorflow"

with starting_tensorflow():
    import keras
    import tensorflow as tf
    from tensorflow.core.protobuf import saved_model_pb2

    _GPUS = tf.config.list_physical_devices("GPU")

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)
tf.config.experimental.enable_op_determinism()

__all__ = ["describe_framework", "keras", "saved_model_pb2", "tf"]


def describe_framework(*, may_use_gpu: bool) -> str:
    device = "CPU"
    if _GPUS and may_use_gpu:
        device = f"GPU ({tf.config.experimental.get_device_details(_GPUS[0]).get('device_name')})"
    return f"TensorFlow {tf.__version__} on the {device}"
