"""POST /explain/MODEL: the reply of /predict, with each column's Shapley value for each prediction."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import orjson

from fitserve_core.errors import LimitError
from fitserve_core.evaluation.explaining import Explained, Explainer
from fitserve_core.rows import Batch
from fitserve_core.rows.reply import reply_json
from fitserve_core.wire import Tensors
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.observer import Result
from fitserve_serving.pipeline.pipeline import Decoded
from fitserve_serving.pipeline.request import INLINE_BYTES, Request
from fitserve_serving.pipeline.version import ServedVersion
from fitserve_serving.protocols.endpoints import JSON, HttpReply
from fitserve_serving.protocols.native.predict import read_request

_WEIGHT = 20
"""A byte to explain counts as this many bytes to predict, so that admission control lets predictions go first."""


class ExplainRequest(Request):
    """Wraps a request for predictions. Observers see the caller's rows, and none of the explainer's synthetic ones."""

    explanations: list[Explained]

    def __init__(self, rows: Request, body_bytes: int) -> None:
        self.spec, self._rows = rows.spec, rows
        self.size = INLINE_BYTES + _WEIGHT * body_bytes

    def check(self, version: ServedVersion) -> Batch:
        most, batch = _explainer(version).most_rows, self._rows.check(version)
        if batch.rows > most:
            raise LimitError(
                f"a request to explain {version.model} holds at most {most:,} rows, and this one has {batch.rows:,}; "
                "explain a file with `fitserve predict --explain`"
            )
        return batch

    def raw_column(self, name: str) -> Sequence[Any] | None:
        return self._rows.raw_column(name)

    async def run(self, version: ServedVersion, batch: Batch, call: Call) -> Tensors:
        explainer, outputs = _explainer(version), await version.run(batch, call)
        self.explanations = []
        for row in range(batch.rows):
            call.check_deadline()
            synthetic_outputs = [await version.run(each, call) for each in explainer.synthetic_rows(batch, row)]
            self.explanations.append(explainer.explanation(outputs, row, synthetic_outputs))
        return outputs


def decode_explain(call: Call, name: str) -> Decoded[HttpReply]:
    """Decode a call that asks the model `name` to explain its rows. Returns the request and its reply's encoder."""
    request = ExplainRequest(read_request(call, name), len(call.body))
    return request, partial(_reply, request)


@lru_cache(32)
def _explainer(version: ServedVersion) -> Explainer:
    return Explainer(version.card)


def _reply(request: ExplainRequest, result: Result) -> HttpReply:
    version = result.version
    reply = orjson.loads(reply_json(version.model, version.number, result.predictions(), result.batch.notices))
    body = orjson.dumps(reply | {"explanations": request.explanations})
    return HttpReply(body, {"Content-Type": JSON, "X-Model-Version": str(version.number)})
