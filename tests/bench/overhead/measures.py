"""Drives one gateway through each workload. A measure yields its figures after each batch."""

import asyncio
import io
import itertools
import time
from collections import Counter
from statistics import median

import aiohttp

from tests.bench.overhead.workloads import Conversation, huge_conversations

_SETTLE_SECONDS = 0.35  # work that follows a reply, such as writing its audit row, counts too
_CHUNK_GAP = 0.002  # long enough for a fast gateway to meet every chunk by itself


class Driver:
    def __init__(self, gateway, mock, session, supply, scale):
        self.gateway, self.mock, self.supply = gateway, mock, supply
        self.actions = Counter()
        self._session = session
        self._scale = scale

    def scaled(self, count):
        return max(1, round(count * self._scale))

    def open(self, body):
        data = io.BytesIO(body) if len(body) > 1 << 20 else body
        return self._session.post(self.gateway.url, data=data, headers=self.gateway.headers)

    async def post(self, body):
        async with self.open(body) as response:
            reply = await response.read()
        if response.status != 200:
            raise SystemExit(f"{self.gateway.url} answered {response.status}: {reply[:500]}")
        self.actions[response.headers.get("x-loopfuse-action", "pass")] += 1
        return reply

    async def batch(self, name, bodies):
        """One request at a time. The CPU per request, and the median latency."""
        before, latencies = self.gateway.cpu_ms(), []
        for body in bodies:
            began = time.perf_counter()
            await self.post(body)
            latencies.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(_SETTLE_SECONDS)
        cpu = (self.gateway.cpu_ms() - before) / len(bodies)
        return {f"{name}_cpu": cpu, f"{name}_latency": median(latencies)}

    def conversations(self, count, turns):
        return [Conversation(self.supply, turns) for _ in range(self.scaled(count))]

    def requests(self, conversations):
        return [conversation.request(self.mock) for conversation in conversations]

    async def until_ready(self):
        """Seconds from its start to its first relayed reply."""
        body = Conversation(self.supply).request(self.mock)
        while True:
            try:
                await self.post(body)
                return time.perf_counter() - self.gateway.started
            except aiohttp.ClientConnectorError:
                self.gateway.check_alive()
                await asyncio.sleep(0.01)

    async def warm_up(self):
        """Lazy imports and just-in-time compilers have their turn."""
        [talker, *_] = agents = self.conversations(5, 20)
        for body in self.requests(self.conversations(150, 0)) + self.requests(agents * 10):
            await self.post(body)
        await self.post(talker.streamed_request(self.mock, 200, 0)[0])
        await asyncio.sleep(_SETTLE_SECONDS)


async def small(driver):
    for _ in range(driver.scaled(9)):
        yield await driver.batch("small", driver.requests(driver.conversations(100, 0)))


async def agent(driver):
    everyone = []
    for _ in range(5):
        everyone += (group := driver.conversations(10, 93))
        yield await driver.batch("cold", driver.requests(group))
    for _ in range(driver.scaled(13)):
        bodies = driver.requests(everyone)
        yield await driver.batch("agent", bodies) | {"agent_kb": median(map(len, bodies)) / 1000}


async def stream(driver):
    agents = driver.conversations(3, 97)
    await driver.batch("unmeasured", driver.requests(agents))
    for _ in range(driver.scaled(7)):
        bodies = [one.streamed_request(driver.mock, 200, _CHUNK_GAP)[0] for one in agents]
        yield await driver.batch("stream", bodies)


async def long(driver):
    """Each batch beside one of 100 turns, so that both meet the machine in the same mood."""
    for _ in range(driver.scaled(5)):
        usual, longer = driver.conversations(10, 95), driver.conversations(2, 995)
        yield await driver.batch("usual_cold", driver.requests(usual))
        yield await driver.batch("long_cold", driver.requests(longer))
        yield await driver.batch("usual", driver.requests(usual * 4))
        yield await driver.batch("long", driver.requests(longer * 10))


async def crowd(driver):
    """No stream gets its second chunk before all have had their first."""
    agents = driver.conversations(1000, 10)
    together = asyncio.Barrier(len(agents))

    async def arrives_whole(one):
        body, sent = one.streamed_request(driver.mock, 30, 0.25, together=together)
        return await driver.post(body) == b"".join(sent.events)

    calls = asyncio.gather(*map(arrives_whole, agents), return_exceptions=True)
    peak = 0
    while not calls.done():
        peak = max(peak, driver.gateway.memory_mb())
        await asyncio.wait([calls], timeout=0.2)
    yield {"crowd": len(agents), "crowd_whole": calls.result().count(True), "crowd_mb": peak}


async def stall(driver):
    """The longest that a stream with a chunk every 5 ms is kept waiting beyond that."""
    for name, conversation in huge_conversations(driver.supply):
        yield {f"stall from {name}": await _longest_wait(driver, conversation.request(driver.mock))}


async def _longest_wait(driver, huge, gap=0.005):
    body, ticking = Conversation(driver.supply).streamed_request(driver.mock, 8000, gap)

    async def disturb():
        await driver.post(huge)
        await asyncio.sleep(1)  # its audit rows are written meanwhile

    async with driver.open(body) as response:
        await response.content.readany()
        disturbing, times = asyncio.create_task(disturb()), [time.perf_counter()]
        while not disturbing.done():
            if not await response.content.readany():
                raise SystemExit("the stream ended before the huge request did")
            times.append(time.perf_counter())
        ticking.hurry.set()
        await response.read()
    await disturbing
    return (max(later - earlier for earlier, later in itertools.pairwise(times)) - gap) * 1000


async def soak(driver):
    """Ten requests for each conversation, eight conversations at a time. Memory at each tenth."""
    share, memory = driver.scaled(2000), []

    async def talk(remaining):
        for _ in remaining:
            conversation = Conversation(driver.supply)
            for _ in range(10):
                await driver.post(conversation.request(driver.mock))

    for _ in range(10):
        remaining = iter(range(share))
        await asyncio.gather(*(talk(remaining) for _ in range(8)))
        memory.append(driver.gateway.memory_mb())
    yield {"soak_requests": share * 100, "soak_mb": memory}


COMPARED = {"small": small, "agent": agent, "stream": stream}
LOOPFUSE_ONLY = {"long": long, "crowd": crowd, "stall": stall, "soak": soak}
