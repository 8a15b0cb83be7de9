"""Records and a shadow under load. Each ratio is the median over short turns that alternate between two gateways."""

import asyncio
import re
import shutil
import signal
import statistics
import time
from collections import Counter

import aiohttp
import orjson
import pandas as pd

from benchmarks.monitoring.table import NAME, requests
from benchmarks.speed.load import wrk
from tests.support import servers
from tests.support.servers import eventually

PATH = f"/predict/{NAME}"
TURNS, SECONDS = 11, 2


def records(models, folder):
    _each_once(models, folder / "once")
    with (
        servers.stack("embedded", models, "--workers", 2) as plain,
        servers.stack("embedded", models, "--workers", 2, "--record", folder / "rate") as recording,
    ):
        gateways = plain.gateway, recording.gateway
        for size in (1, 100):
            batches = [requests(size * 20)[start : start + size] for start in range(0, size * 20, size)]
            calls = [(PATH, orjson.dumps(batch)) for batch in batches]
            _compare(f"requests a second, {size} rows each, plain and recording", gateways, _rate(calls))
            print("  ", recording.gateway.get(f"/models/{NAME}").json()["records"])


def shadow(models, folder):
    shadowed = shutil.copytree(models, folder / "models")
    servers.fitserve("shadow", NAME, 2, "--models", shadowed, check=True)
    bodies = list(map(orjson.dumps, requests(500)))
    with servers.stack("embedded", models) as plain, servers.stack("embedded", shadowed) as beside:
        gateways = plain.gateway, beside.gateway
        eventually(lambda: beside.gateway.get(f"/models/{NAME}").json()["shadow_state"] == "ready")
        saturate = _rate([(PATH, body) for body in bodies])
        half = statistics.median(saturate(plain.gateway) for _ in range(3)) / 2
        title = f"p50 in ms at {half:,.0f} requests a second, plain and with a shadow"
        _compare(title, gateways, lambda gateway: asyncio.run(_paced_p50(gateway, bodies, half)))
        print("  ", beside.gateway.get(f"/models/{NAME}").json()["disagreement"])
        _compare("requests a second at full load", gateways, saturate)
        print("  ", beside.gateway.get(f"/models/{NAME}").json()["disagreement"])


def _rate(calls):
    def measure(gateway):
        run = wrk(gateway, calls, 32, SECONDS)
        assert not run.failures, run
        return run.rate

    return measure


def _compare(title, gateways, measure):
    def turn(gateway):
        result = measure(gateway)
        time.sleep(1)  # what it has left to do must not count against the other
        return result

    pairs = [tuple(map(turn, gateways)) for _ in range(TURNS + 1)][1:]
    low, middle, high = statistics.quantiles([second / first for first, second in pairs])
    first, second = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{title}: {first:,.4g} and {second:,.4g}; ratio {middle:.2f} (quartiles {low:.2f} and {high:.2f})", flush=True
    )


async def _paced_p50(gateway, bodies, rate, connections=8):
    """Plain sockets, because a client library would be slower than the server."""
    head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode()
    latencies, began = [], time.perf_counter()

    async def send(first):
        reader, writer = await asyncio.open_connection(gateway.host, gateway.http_port)
        for number in range(first, int(rate * SECONDS), connections):
            await asyncio.sleep(began + number / rate - time.perf_counter())
            body, sent = bodies[number % len(bodies)], time.perf_counter()
            writer.write(head % len(body) + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", reply)[1]))
            latencies.append(time.perf_counter() - sent)
        writer.close()

    await asyncio.gather(*map(send, range(connections)))
    return 1000 * statistics.median(latencies)


def _each_once(models, folder, count=100_000):
    """Then the load goes on, and the whole server is killed in the middle of it."""
    rows, keys, answered = requests(100), iter(range(10 * count)), {}

    async def send(session, gateway):
        for key in keys:
            if key == count + 10_000:
                gateway.signal(signal.SIGKILL)
            # New connections now and then give both workers their share.
            body = orjson.dumps(rows[key % 100] | {"id": key})
            headers = {} if key % 50 else {"Connection": "close"}
            try:
                async with session.post(gateway.url + PATH, data=body, headers=headers) as reply:
                    assert reply.status == 200
                    await reply.read()
            except aiohttp.ClientError:
                return
            answered[key] = time.monotonic()

    async def load(gateway):
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(send(session, gateway) for _ in range(32)))

    with servers.stack("embedded", models, "--workers", 2, "--record", folder) as stack:
        eventually(lambda: all(stack.gateway.get("/readyz").ok for _ in range(20)))
        asyncio.run(load(stack.gateway))
    files = list(folder.rglob("*.jsonl"))
    recorded = pd.concat(pd.read_json(path, lines=True) for path in files)
    times, workers = Counter(recorded["key"]), Counter(recorded["request_id"].str[:8])
    print(f"rows by worker: {list(workers.values())}")
    once, lost = sum(times[key] == 1 for key in range(count)), [answered[key] for key in answered.keys() - times.keys()]
    print(f"{once:,} of the first {count:,} rows were recorded once, and no row more than {max(times.values())} time")
    span = max(answered.values()) - min(lost, default=max(answered.values()))
    print(
        f"kill -9 lost {len(lost):,} rows, of the last {span:.2f} s; pandas opened all {len(files)} files", flush=True
    )
