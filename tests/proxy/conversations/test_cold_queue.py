"""Which requests wait while the worker folds other long histories."""

import asyncio
import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import httpx
import openai
import pytest
from aiohttp import web

from proxy.large_requests import ColdQueue
from proxy.server import listen, serving
from proxy.services import Options, Services
from tests.harness.agent import Agent
from tests.harness.model import ScriptedModel
from tests.harness.server import eventually, http_client
from tests.harness.wire import Say


class HeldQueue(ColdQueue):
    """Acts as if a burst had taken every slot, while `free` is clear."""

    def __init__(self, **options):
        super().__init__(**options)
        self.free = threading.Event()
        self.free.set()
        self.waited = 0  # for a slot
        self.outside = 0  # waited for room in the queue

    @property
    def is_busy(self):
        return not self.free.is_set()

    @asynccontextmanager
    async def slot(self, size):
        async with super().slot(size):
            self.waited += self.is_busy
            await asyncio.to_thread(self.free.wait, 30)
            yield

    async def wait_for_room(self):
        self.outside += 1
        await super().wait_for_room()


@pytest.mark.slow
def test_only_a_history_that_is_new_to_the_worker_waits(tmp_path):
    def reads_on(asked):
        return Say(calls=[("read", f'{{"path": "{len(model.asked)}.py"}}')])

    def agent(task, view=list):
        return Agent(client, task, lambda call: f"The text of {call.arguments}", view)

    with ScriptedModel() as model, listen("127.0.0.1", 0) as listener:
        model.script = reads_on
        services = Services(Options(upstream=model.url, database=f"sqlite:///{tmp_path}/audit.db"))
        queue = services.cold = HeldQueue()
        with serving(services, listener) as origin, ThreadPoolExecutor() as pool:
            http = http_client(openai.OpenAI)
            client = openai.OpenAI(base_url=f"{origin}/v1", api_key="sk-test", http_client=http)
            warm = agent("Read it all.")
            trimming = agent("Read the rest.", lambda messages: messages[:2] + messages[2:][-40:])
            warm.run(25), trimming.run(25)
            queue.free.clear()
            warm.step(), trimming.step(), agent("Read a little.").step()
            assert queue.waited == 0

            warm.client = client.copy(api_key="sk-another")
            waiting = pool.submit(warm.step)
            assert eventually(lambda: queue.waited) and not waiting.done()
            queue.free.set()
            assert waiting.result().action == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_body_that_waits_outside_a_full_queue_goes_upstream_unchanged(tmp_path, encoding):
    def body(name, messages=100, words=80):
        said = [
            {"role": "user", "content": f"{name} {encoding} {n}. " * words} for n in range(messages)
        ]
        plain = json.dumps({"model": "m", "messages": said}).encode()
        return gzip.compress(plain) if encoding == "gzip" else plain

    def send(content):
        headers = {"content-encoding": encoding, "authorization": "Bearer sk-test"}
        url = f"{origin}/v1/chat/completions"
        return httpx.post(url, content=content, headers=headers, timeout=30, trust_env=False)

    with (
        ScriptedModel(lambda asked: web.json_response({})) as model,
        listen("127.0.0.1", 0) as listener,
    ):
        services = Services(Options(upstream=model.url, database=f"sqlite:///{tmp_path}/audit.db"))
        queue = services.cold = HeldQueue(most_bytes=1)
        queue.free.clear()
        first, *later = bodies = [body(name) for name in "abc"]
        with serving(services, listener) as origin, ThreadPoolExecutor() as pool:
            waiting = [pool.submit(send, first)]
            assert eventually(lambda: queue.waited)
            waiting += [pool.submit(send, each) for each in later]
            assert eventually(lambda: queue.outside == 2)
            assert (
                send(body("long, but not cold", 1, 8000)).status_code == 200 and queue.waited == 1
            )
            queue.free.set()
            assert [each.result().status_code for each in waiting] == [200] * 3
        assert sorted(asked.body for asked in model.asked[1:]) == sorted(bodies)
        assert not queue.is_full
