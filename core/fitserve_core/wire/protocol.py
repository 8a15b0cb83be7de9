"""TF Serving's messages, without TensorFlow.

They live in a private pool, so a program can import the official stubs too. scripts/generate_protocol.py
writes the descriptors.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PREDICTION_SERVICE = "tensorflow.serving.PredictionService"
MODEL_SERVICE = "tensorflow.serving.ModelService"
PREDICT_ROWS = "/fitserve.Gateway/Predict"
"""The gateway's `/predict` over gRPC. A refusal's details come as JSON, in the trailing metadata DETAILS_KEY."""
DETAILS_KEY = "fitserve-details-bin"

Message = Any
"""An instance of one of the classes below. They are made at run time, so they have no static type."""

POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("protocol.binpb").read_bytes()).file:
    POOL.Add(_file)


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))


ConfigProto = _message("ConfigProto")
Example = _message("Example")
MetaGraphDef = _message("MetaGraphDef")
RunOptions = _message("RunOptions")
SavedModel = _message("SavedModel")
TensorProto = _message("TensorProto")
PredictRequest = _message("serving.PredictRequest")
PredictResponse = _message("serving.PredictResponse")
PredictionLog = _message("serving.PredictionLog")
GetModelMetadataRequest = _message("serving.GetModelMetadataRequest")
GetModelMetadataResponse = _message("serving.GetModelMetadataResponse")
GetModelStatusRequest = _message("serving.GetModelStatusRequest")
GetModelStatusResponse = _message("serving.GetModelStatusResponse")
ModelServerConfig = _message("serving.ModelServerConfig")
SignatureDefMap = _message("serving.SignatureDefMap")
