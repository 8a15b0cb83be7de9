"""triton|kserve HTTP GRPC RECORD: prints what those clients get. Their stubs clash, so one process has only one."""

import asyncio
import json
import sys

import numpy as np

maker, http, grpc, record = *sys.argv[1:4], json.loads(sys.argv[4])
REQUESTS = {
    "bp": {"inputs": ("FP32", np.array([[5, 10]], np.float32))},
    "houses": {
        name: ("BYTES", np.array([value.encode()], object))
        if isinstance(value, str)
        else ("FP64", np.array([value], float))
        for name, value in record.items()
    },
}


def filled(kind, model, **options):
    for name, (datatype, array) in REQUESTS[model].items():
        tensor = kind(name, list(array.shape), datatype)
        tensor.set_data_from_numpy(array, **options)
        yield tensor


def triton(module, address, **options):
    client = module.InferenceServerClient(address)
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("bp", "1")
    assert not client.is_model_ready("nope")
    assert "binary_tensor_data" in str(client.get_server_metadata())
    assert "FP32" in str(client.get_model_metadata("bp"))
    bp, houses = (client.infer(model, list(filled(module.InferInput, model, **options))) for model in REQUESTS)
    return [*bp.as_numpy("outputs")[0].tolist(), houses.as_numpy("value").item()]


async def with_kserve(is_rest, **options):
    async def infer(model):
        request = kserve.InferRequest(model, list(filled(kserve.InferInput, model, **options)))
        reply = await (client.infer(f"http://{http}", request, model) if is_rest else client.infer(request))
        return {output.name: output.as_numpy() for output in reply.outputs}

    if is_rest:
        client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
        assert await client.is_server_ready(f"http://{http}")
        assert await client.is_model_ready(f"http://{http}", "bp")
    else:
        client = kserve.InferenceGRPCClient(grpc)
        assert await client.is_model_ready("bp")
    return [*(await infer("bp"))["outputs"][0].tolist(), (await infer("houses"))["value"].item()]


if maker == "triton":
    import tritonclient.grpc
    import tritonclient.http

    answers = [
        triton(tritonclient.grpc, grpc),
        triton(tritonclient.http, http),
        triton(tritonclient.http, http, binary_data=False),
    ]
else:
    import kserve

    answers = [asyncio.run(with_kserve(rest, binary_data=binary)) for rest in (True, False) for binary in (True, False)]
print(json.dumps(answers))
