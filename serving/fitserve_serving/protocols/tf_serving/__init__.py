"""TF Serving's API, over REST and gRPC."""

from functools import partial

from fitserve_core.wire.protocol import MODEL_SERVICE, PREDICTION_SERVICE
from fitserve_serving.inference.models import Models
from fitserve_serving.protocols.endpoints import Endpoints
from fitserve_serving.protocols.tf_serving import rest, rpc


def endpoints(models: Models) -> Endpoints:
    return Endpoints(
        posts={f"{rest.MODEL_PATH}(?i::predict)/?": rest.decode_predict},
        pages=[rest.pages(models)],
        rpcs={f"/{PREDICTION_SERVICE}/Predict": rpc.decode_predict},
        queries={
            f"/{PREDICTION_SERVICE}/GetModelMetadata": partial(rpc.metadata, models),
            f"/{MODEL_SERVICE}/GetModelStatus": partial(rpc.status, models),
            f"/{MODEL_SERVICE}/HandleReloadConfigRequest": rpc.refuse_reload,
            **{f"/{PREDICTION_SERVICE}/{name}": rpc.lacking for name in ("Classify", "Regress", "MultiInference")},
        },
    )
