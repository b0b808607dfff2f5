"""Drives one gateway through each workload. Every measure returns its figures by name."""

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

    async def batches(self, batches):
        """One request at a time. The median of the batches' CPU per request, and of latency."""
        cpu, latencies = [], []
        await asyncio.sleep(_SETTLE_SECONDS)
        for bodies in batches:
            before = self.gateway.cpu_ms()
            for body in bodies:
                began = time.perf_counter()
                await self.post(body)
                latencies.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(_SETTLE_SECONDS)
            cpu.append((self.gateway.cpu_ms() - before) / len(bodies))
        return median(cpu), median(latencies)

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


async def small(driver):
    cpu, _ = await driver.batches(driver.requests(driver.conversations(100, 0)) for _ in range(5))
    return {"small_cpu": cpu}


async def agent(driver):
    groups = [driver.conversations(10, 95) for _ in range(5)]
    cold_cpu, _ = await driver.batches(map(driver.requests, groups))
    everyone = list(itertools.chain(*groups))
    cpu, latency = await driver.batches(driver.requests(everyone) for _ in range(9))
    size = median(map(len, driver.requests(everyone))) / 1000
    return {"cold_cpu": cold_cpu, "agent_cpu": cpu, "agent_latency": latency, "agent_kb": size}


async def stream(driver):
    agents = driver.conversations(3, 97)
    for body in driver.requests(agents):
        await driver.post(body)
    cpu, _ = await driver.batches(
        [one.streamed_request(driver.mock, 200, _CHUNK_GAP)[0] for one in agents] for _ in range(5)
    )
    return {"stream_cpu": cpu}


async def long(driver):
    groups = [driver.conversations(2, 995) for _ in range(3)]
    cold_cpu, _ = await driver.batches(map(driver.requests, groups))
    everyone = list(itertools.chain(*groups))
    cpu, _ = await driver.batches(driver.requests(everyone * 2) for _ in range(5))
    return {"long_cold_cpu": cold_cpu, "long_cpu": cpu}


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
    return {"crowd": len(agents), "crowd_whole": calls.result().count(True), "crowd_mb": peak}


async def stall(driver):
    """The longest that a stream with a chunk every 5 ms is kept waiting beyond that."""
    waits = {}
    for name, conversation in huge_conversations(driver.supply):
        huge = conversation.request(driver.mock)
        waits[name] = await _longest_wait(driver, huge)
    return {"stalls": waits}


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
    return {"soak_requests": share * 100, "soak_mb": memory}


COMPARED = {"small": small, "agent": agent, "stream": stream}
LOOPFUSE_ONLY = {"long": long, "crowd": crowd, "stall": stall, "soak": soak}
