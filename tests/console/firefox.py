"""Loading pages in the system's Firefox, over WebDriver BiDi. Playwright drives only a build of its own."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import aiohttp

from tests.support import servers

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
_AWAIT_TEXT = """async (text) => {
  for (let tries = 0; tries < 600 && !document.body.textContent.includes(text); tries++)
    await new Promise((resolve) => setTimeout(resolve, 50));
  return document.body.textContent.includes(text);
}"""


def complaints(texts, profile):
    """The errors that the pages log, and the texts that they lack. `texts` has one for each address."""
    port = servers.free_port()
    command = [PROGRAM, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port]
    # Playwright has this thread's event loop.
    with servers.Server(command, http_port=port, env={"HOME": str(profile)}) as browser, ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, _visit(browser.wait_for_ports().url, texts)).result()


async def _visit(address, texts):
    found = []
    async with aiohttp.ClientSession() as client, client.ws_connect(f"{address}/session") as socket:

        async def ask(method, **params):
            await socket.send_json({"id": 1, "method": method, "params": params})
            while (message := await socket.receive_json(timeout=120))["type"] == "event":
                if message["params"]["level"] in ("warn", "error"):
                    found.append(message["params"]["text"])
            assert message["type"] == "success", json.dumps(message)
            return message["result"]

        await ask("session.new", capabilities={})
        await ask("session.subscribe", events=["log.entryAdded"])
        tab = (await ask("browsingContext.create", type="tab"))["context"]
        for url, text in texts.items():
            for each in ("about:blank", url):
                await ask("browsingContext.navigate", context=tab, url=each, wait="complete")
            answer = await ask(
                "script.callFunction",
                functionDeclaration=_AWAIT_TEXT,
                arguments=[{"type": "string", "value": text}],
                target={"context": tab},
                awaitPromise=True,
            )
            if not answer["result"]["value"]:
                found.append(f"{url} lacks {text!r}")
    return found
