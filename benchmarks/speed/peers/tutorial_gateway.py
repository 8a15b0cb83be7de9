"""The usual tutorial's gateway: Flask and the official stubs in front of the model server at $BACKEND."""

import os

import grpc
import tensorflow as tf
from flask import Flask, request
from signatures import as_json
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

app = Flask(__name__)
stub = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(os.environ["BACKEND"]))


@app.post("/predict/<name>")
def predict(name):
    rows = request.get_json()["instances"]
    call = predict_pb2.PredictRequest()
    call.model_spec.name = name
    if isinstance(rows[0], dict):
        for key, first in rows[0].items():
            dtype = tf.string if isinstance(first, str) else tf.float64
            call.inputs[key].CopyFrom(tf.make_tensor_proto([row[key] for row in rows], dtype))
    else:
        call.inputs["inputs"].CopyFrom(tf.make_tensor_proto(rows, tf.float32))
    outputs = stub.Predict(call, timeout=30).outputs
    return {"predictions": {key: as_json(tf.make_ndarray(tensor)) for key, tensor in outputs.items()}}
