import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fitserve_core.wire import protocol
from tests.support import servers

TRACES = {"http": "11" * 16, "grpc": "22" * 16, "refused": "33" * 16}
CALLERS_SPAN = "ab" * 8


def parent(trace):
    return {"traceparent": f"00-{TRACES[trace]}-{CALLERS_SPAN}-01"}


def test_a_call_on_either_port_continues_the_callers_trace(models, tmp_path):
    exports = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            exports.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    shutil.copytree(models / "bp", tmp_path / "bp")
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        with servers.gateway(tmp_path, env=endpoint) as gateway, grpc.insecure_channel(gateway.grpc) as channel:
            gateway.post("/predict/bp", [5, 10], headers=parent("http"))
            gateway.post("/predict/bp", ["private", 10], headers=parent("refused"))
            row = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 1}, {"size": 2}]}, "float_val": [5, 10]}
            request = protocol.PredictRequest(model_spec={"name": "bp"}, inputs={"inputs": row}).SerializeToString()
            channel.unary_unary(f"/{protocol.PREDICTION_SERVICE}/Predict")(request, metadata=parent("grpc").items())
        collector.shutdown()

    resources = ExportTraceServiceRequest.FromString(b"".join(exports)).resource_spans
    spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
    for trace, steps in (("http", ["check", "backend"]), ("grpc", ["check", "backend"]), ("refused", ["check"])):
        *children, whole = (span for span in spans if span.trace_id.hex() == TRACES[trace])
        assert whole.parent_span_id.hex() == CALLERS_SPAN
        assert [(span.name, span.parent_span_id) for span in children] == [(step, whole.span_id) for step in steps]
        assert {each.key: each.value.string_value for each in whole.attributes}["fitserve.model"] == "bp"
    assert b"private" not in b"".join(exports)
