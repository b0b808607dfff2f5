import asyncio
import os

import pytest
import uvloop

from proxy.upstream.protocol import Outgoing
from proxy.upstream.routes import Router
from tests.proxy.upstream.raw_server import RawServer


@pytest.fixture(autouse=True)
def no_forward_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def raw():
    with RawServer() as server:
        yield server


class Caller:
    """A router on an event loop of its own, so that tests read from top to bottom."""

    def __init__(self, router, runner):
        self.router = router
        self.run = runner.run

    async def open(self, path="/v1/chat/completions", **fields):
        defaults = {"method": "POST", "query": "", "headers": [], "body": b"{}"}
        defaults |= {"family": "openai", "dialect": None, "model": None}
        request = Outgoing(path=path, **defaults | fields)
        return await self.router.route(request.family, request.model).send(request)

    async def fetch(self, *path, **fields):
        answer = await self.open(*path, **fields)
        self.received = b""
        try:
            while data := await answer.read():
                self.received += data
        finally:
            await answer.close()
        return answer

    def call(self, *path, **fields):
        return self.run(self.fetch(*path, **fields))


@pytest.fixture
def caller(tmp_path, raw):
    """On the server's kind of loop. Both defaults point at `raw` unless a test says otherwise."""
    routers = []

    def make(upstream=f"{raw.url}/v1", anthropic=raw.url, routes=None, timeout=20):
        if routes:
            (tmp_path / "upstreams.yaml").write_text(f"routes: {routes}")
        routers.append(Router(upstream, anthropic, tmp_path, timeout))
        return Caller(routers[-1], runner)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        yield make
        for router in routers:
            runner.run(router.close())
