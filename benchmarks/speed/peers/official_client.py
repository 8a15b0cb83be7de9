"""One prediction with the official stubs, from the server named on the command line."""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

request = predict_pb2.PredictRequest()
request.model_spec.name = "bp"
request.inputs["inputs"].CopyFrom(tf.make_tensor_proto([[5, 10]], tf.float32))
reply = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(sys.argv[1])).Predict(request)
print(tf.make_ndarray(reply.outputs["outputs"]))
