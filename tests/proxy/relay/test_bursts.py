"""Many or huge requests at once."""

import asyncio
import itertools
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import uvicorn
import uvloop
from uvicorn.server import ServerState

from proxy import large_requests
from proxy.dialects.chat import CHAT as CHAT_DIALECT
from proxy.http1 import Http1
from proxy.large_requests import ColdQueue
from proxy.relay.incoming import is_slow_to_parse
from tests.harness.wire import Say

CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(
    ("path", "field"),
    [
        (CHAT, "messages"),
        ("/v1/responses", "input"),
        ("/v1/messages", "messages"),
        ("/v1beta/models/m:generateContent", "contents"),
        ("/api/chat", "messages"),
    ],
)
def test_a_body_of_countless_tiny_parts_is_refused(proxy, path, field):
    body = b'{"model":"m","%b":[{"role":"user","content":[%b{}]}]}' % (
        field.encode(),
        b"{}," * 300_000,
    )
    response = proxy.http.post(path, content=body)
    assert (response.status_code, proxy.model.asked) == (400, [])
    assert "more than 500000 JSON values" in response.text


@pytest.mark.parametrize(
    ("round_seconds", "expected"), [(0, ["a", "small", "b", "c"]), (0.01, ["a", "b", "c", "small"])]
)
def test_cold_bodies_give_way_to_others_but_not_for_long(monkeypatch, round_seconds, expected):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(large_requests, "time", clock)
    order, queue = [], ColdQueue()

    async def cold(name):
        await queue.wait_to_parse(1)
        order.append(name)

    async def small():
        for _ in range(25):  # rounds of the event loop
            clock.now += round_seconds
            await asyncio.sleep(0)
        order.append("small")

    async def burst():
        await asyncio.gather(*map(cold, "abc"), small())

    asyncio.run(burst())
    assert order == expected


@pytest.mark.parametrize(("round_seconds", "all_accepted"), [(0, True), (0.01, False)])
def test_cold_bodies_give_way_to_waiting_connections_but_not_for_long(
    monkeypatch, round_seconds, all_accepted
):
    clock = SimpleNamespace(perf_counter=itertools.count(0, round_seconds).__next__)
    monkeypatch.setattr(large_requests, "time", clock)
    config, state = uvicorn.Config(lambda: None, log_config=None), ServerState()

    async def accepted_before_a_cold_body():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: Http1(config, state, {}), "127.0.0.1", 0)
        with ExitStack() as stack:
            stack.callback(server.close)
            for _ in range(80):
                stack.enter_context(socket.create_connection(server.sockets[0].getsockname()))
            await ColdQueue().wait_to_parse(1)
            accepted = list(state.connections)
        for connection in accepted:
            connection.shutdown()
        return len(accepted)

    assert (uvloop.run(accepted_before_a_cold_body()) == 80) == all_accepted


def test_requests_that_leave_the_queue_give_their_room_back():
    async def leave():
        queue = ColdQueue(most_bytes=10)
        inside = asyncio.create_task(queue.wait_to_parse(10))
        outside, behind = (asyncio.create_task(queue.wait_for_room()) for _ in range(2))
        await asyncio.sleep(0)
        assert queue.is_full and not behind.done()
        outside.cancel(), inside.cancel()
        await asyncio.wait_for(behind, 30)
        assert not queue.is_full

    asyncio.run(leave())


def test_only_a_long_unseen_history_waits_to_be_parsed():
    def body(turns):
        said = [{"role": "user", "content": f"Burst {n}. " * 100} for n in range(turns)]
        return json.dumps({"model": "m", "messages": said}).encode()

    def waits(turns):
        return is_slow_to_parse(CHAT_DIALECT, body(turns), 64)

    assert (waits(10), waits(200)) == (False, True)
    CHAT_DIALECT.read(body(200), 64)
    assert (waits(202), waits(500)) == (False, True)


@pytest.mark.slow
def test_a_small_request_is_served_ahead_of_a_burst_of_cold_histories(proxy):
    history = [{"role": "user", "content": "Read the files."}]
    for n in range(600):
        call = {"name": "read", "arguments": json.dumps({"path": f"{n}.py"})}
        history += [
            {"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": call}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": f"def f{n}():\n  return {n}" * 9},
        ]

    def send(messages, key):
        body = {"model": "m", "messages": messages}
        return proxy.http.post(CHAT, json=body, headers={"authorization": f"Bearer {key}"})

    def place_of_the_small_one(attempt):
        proxy.model.asked.clear()
        begun = threading.Event()
        proxy.model.script = lambda asked: begun.set() or Say("Done.")
        with ThreadPoolExecutor(16) as pool:
            burst = [pool.submit(send, history, f"{attempt}-{key}") for key in range(16)]
            assert begun.wait(60)
            send(history[:1], "small")
            assert {each.result().status_code for each in burst} == {200}
        return [len(asked.json["messages"]) for asked in proxy.model.asked].index(1)

    # Were all folded side by side, they would all be ready at about the same moment, in every
    # attempt. A busy machine can spoil one.
    assert any(place_of_the_small_one(attempt) < 8 for attempt in range(3))
