"""Which requests wait while the worker folds other long histories."""

import asyncio
import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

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


class Slots(asyncio.Semaphore):
    """Lets the test take every slot, as a burst would."""

    def __init__(self):
        super().__init__()
        self.free = threading.Event()
        self.free.set()
        self.waited = 0

    def locked(self):
        return not self.free.is_set()

    async def __aenter__(self):
        self.waited += self.locked()
        await asyncio.to_thread(self.free.wait, 30)

    async def __aexit__(self, *_):
        pass


@pytest.mark.slow
def test_only_a_history_that_is_new_to_the_worker_waits(tmp_path):
    def reads_on(asked):
        return Say(calls=[("read", f'{{"path": "{len(model.asked)}.py"}}')])

    def agent(task, view=list):
        return Agent(client, task, lambda call: f"The text of {call.arguments}", view)

    with ScriptedModel() as model, listen("127.0.0.1", 0) as listener:
        model.script = reads_on
        services = Services(Options(upstream=model.url, database=f"sqlite:///{tmp_path}/audit.db"))
        services.cold._slots = slots = Slots()
        with serving(services, listener) as origin, ThreadPoolExecutor() as pool:
            http = http_client(openai.OpenAI)
            client = openai.OpenAI(base_url=f"{origin}/v1", api_key="sk-test", http_client=http)
            warm = agent("Read it all.")
            trimming = agent("Read the rest.", lambda messages: messages[:2] + messages[2:][-40:])
            warm.run(25), trimming.run(25)
            slots.free.clear()
            warm.step(), trimming.step(), agent("Read a little.").step()
            assert slots.waited == 0

            warm.client = client.copy(api_key="sk-another")
            waiting = pool.submit(warm.step)
            assert eventually(lambda: slots.waited) and not waiting.done()
            slots.free.set()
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

    class Queue(ColdQueue):
        outside = 0

        async def wait_for_room(self):
            self.outside += 1
            await super().wait_for_room()

    with (
        ScriptedModel(lambda asked: web.json_response({})) as model,
        listen("127.0.0.1", 0) as listener,
    ):
        services = Services(Options(upstream=model.url, database=f"sqlite:///{tmp_path}/audit.db"))
        queue = services.cold = Queue(most_bytes=1)
        queue._slots = slots = Slots()
        slots.free.clear()
        first, *later = bodies = [body(name) for name in "abc"]
        with serving(services, listener) as origin, ThreadPoolExecutor() as pool:
            waiting = [pool.submit(send, first)]
            assert eventually(lambda: slots.waited)
            waiting += [pool.submit(send, each) for each in later]
            assert eventually(lambda: queue.outside == 2)
            assert (
                send(body("long, but not cold", 1, 8000)).status_code == 200 and slots.waited == 1
            )
            slots.free.set()
            assert [each.result().status_code for each in waiting] == [200] * 3
        assert sorted(asked.body for asked in model.asked[1:]) == sorted(bodies)
        assert not queue.is_full
