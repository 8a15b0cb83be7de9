"""A KServe custom predictor for each model in the store $MODELS: V1 over HTTP, Open Inference over gRPC."""

import logging
import os

import grpc
import kserve
import uvicorn
from kserve.utils.numpy_codec import from_np_dtype
from signatures import Signature, as_json


class Predictor(kserve.Model):
    def __init__(self, name):
        super().__init__(name)
        self._signature = Signature(f"{os.environ['MODELS']}/{name}/1")
        self.ready = True

    async def predict(self, payload, headers=None, response_headers=None):
        if isinstance(payload, dict):
            rows = payload["instances"]
            columns = (
                {name: [row[name] for row in rows] for name in rows[0]} if type(rows[0]) is dict else {"inputs": rows}
            )
            return {"predictions": {name: as_json(array) for name, array in self._signature(columns).items()}}
        tensors = []
        for name, array in self._signature({each.name: each.as_numpy() for each in payload.inputs}).items():
            tensors.append(kserve.InferOutput(name, list(array.shape), from_np_dtype(array.dtype)))
            tensors[-1].set_data_from_numpy(array)
        return kserve.InferResponse(payload.id, self.name, tensors)


def keep_to_loopback():
    """KServe has no setting for its address."""
    configure, make_server = uvicorn.Config.__init__, grpc.aio.server
    uvicorn.Config.__init__ = lambda self, *more, **options: configure(self, *more, **options | {"host": "127.0.0.1"})

    def loopback_server(*more, **options):
        server = make_server(*more, **options)
        add_port = server.add_insecure_port
        server.add_insecure_port = lambda address: add_port(address.replace("[::]", "127.0.0.1"))
        return server

    grpc.aio.server = loopback_server


if __name__ == "__main__":
    keep_to_loopback()
    logging.disable(logging.INFO)
    kserve.ModelServer().start([Predictor(name) for name in ("bp", "houses", "churn")])
