"""The gRPC client. It needs no TensorFlow and no access to the store."""
