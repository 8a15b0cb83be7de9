"""Rewrite fitserve_core/wire/protocol.binpb from the installed tensorflow-serving-api and open-inference-grpc.

The messages it describes are those of TensorFlow, TensorFlow Serving and KServe (all Apache License 2.0).
"""

from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from open_inference.grpc import protocol as open_inference_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import model_service_pb2, prediction_log_pb2, prediction_service_pb2

TARGET = Path(__file__).parents[1] / "core/fitserve_core/wire/protocol.binpb"


def descriptor_set() -> FileDescriptorSet:
    """The services and all that they import, each file after its imports."""
    files = FileDescriptorSet()

    def add(descriptor) -> None:
        if descriptor.name not in {file.name for file in files.file}:
            for dependency in descriptor.dependencies:
                add(dependency)
            descriptor.CopyToProto(files.file.add())

    for module in (prediction_service_pb2, model_service_pb2, prediction_log_pb2, saved_model_pb2, open_inference_pb2):
        add(module.DESCRIPTOR)
    return files


if __name__ == "__main__":
    TARGET.write_bytes(descriptor_set().SerializeToString(deterministic=True))
