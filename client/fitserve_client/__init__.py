"""The gRPC client. It needs no TensorFlow and no access to the store."""

DEFAULT_SERVER = "127.0.0.1:8500"
