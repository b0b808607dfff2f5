"""Drives one gateway through each workload. A measure yields its figures after each batch."""

import asyncio
import io
import itertools
import time
from collections import Counter
from statistics import median

import aiohttp

from tests.bench.overhead.formats import CHAT, OTHERS
from tests.bench.overhead.workloads import Conversation, Turn, huge_conversations

_SETTLE_SECONDS = 0.35  # work that follows a reply, such as writing its audit row, counts too
_CHUNK_GAP = 0.002  # long enough for a fast gateway to meet every chunk by itself
_FAILING = Turn("", {"name": "bash", "arguments": '{"command":"make"}'}, "Error: no Makefile")


class Driver:
    def __init__(self, gateway, mock, session, supply, scale):
        self.gateway, self.mock, self.supply = gateway, mock, supply
        self.actions = Counter()
        self._session = session
        self._scale = scale

    def scaled(self, count):
        return max(1, round(count * self._scale))

    def open(self, body, wire=CHAT):
        data = io.BytesIO(body) if len(body) > 1 << 20 else body
        url = self.gateway.origin + wire.path
        return self._session.post(url, data=data, headers=self.gateway.headers)

    async def post(self, body, wire=CHAT):
        async with self.open(body, wire) as response:
            reply = await response.read()
        if response.status != 200:
            raise SystemExit(f"{response.url} answered {response.status}: {reply[:500]}")
        self.actions[response.headers.get("x-loopfuse-action", "pass")] += 1
        return reply

    async def batch(self, name, bodies, wire=CHAT):
        """One request at a time. The CPU per request, and the median latency."""
        before, latencies = self.gateway.cpu_ms(), []
        for body in bodies:
            began = time.perf_counter()
            await self.post(body, wire)
            latencies.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(_SETTLE_SECONDS)
        cpu = (self.gateway.cpu_ms() - before) / len(bodies)
        return {f"{name}_cpu": cpu, f"{name}_latency": median(latencies)}

    def conversation(self, turns, wire=CHAT):
        return Conversation(self.supply, turns, wire)

    def conversations(self, count, turns, wire=CHAT):
        return [self.conversation(turns, wire) for _ in range(self.scaled(count))]

    async def peak_mb(self, work):
        peak = 0
        while not work.done():
            peak = max(peak, self.gateway.memory_mb())
            await asyncio.wait([work], timeout=0.1)
        return peak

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
    for _ in range(driver.scaled(5)):  # new conversations each time, to stay near 100 turns
        agents = driver.conversations(3, 97)
        await driver.batch("unmeasured", driver.requests(agents))
        for _ in range(7):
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


async def kinds(driver):
    """Warm requests in each format, and with a nudge that was given 90 turns ago, beside chat's."""
    for _ in range(driver.scaled(5)):  # new conversations each time, to stay near 100 turns
        groups = {"chat": (driver.conversations(20, 93), CHAT)}
        groups["nudged"] = [await _nudged(driver) for _ in range(driver.scaled(20))], CHAT
        for name, wire in OTHERS.items():
            groups[name] = driver.conversations(20, 93, wire), wire
        for agents, wire in groups.values():
            await driver.batch("unmeasured", driver.requests(agents), wire)
        for _ in range(7):
            for name, (agents, wire) in groups.items():
                yield await driver.batch(f"warm {name}", driver.requests(agents * 2), wire)


async def _nudged(driver):
    one = driver.conversation(2)
    while not driver.actions.pop("nudge", 0):
        await driver.post(one.request(driver.mock, _FAILING))
    await driver.post(one.request(driver.mock))
    driver.actions.pop("nudge", 0)
    one.grow(85)
    return one


async def burst(driver):
    """The most CPU that the gateway spends while a small request waits, among new histories."""
    bodies = driver.requests(driver.conversations(100, 200))
    calls, waits = asyncio.gather(*map(driver.post, bodies)), []
    while not calls.done():
        body, before = driver.conversation(0).request(driver.mock), driver.gateway.cpu_ms()
        await driver.post(body)
        waits.append(driver.gateway.cpu_ms() - before)
    await calls
    yield {"burst_cpu": max(waits)}


async def fleet(driver):
    """Histories that are new to the worker, all at once, for a model that takes ten seconds."""
    bodies = driver.requests(driver.conversations(1000, 100))
    driver.mock.delay = driver.scaled(10)
    peak = await driver.peak_mb(calls := asyncio.gather(*map(driver.post, bodies)))
    await calls
    driver.mock.delay = 0
    yield {"fleet": len(bodies), "fleet_mb": peak}


async def crowd(driver):
    """No stream gets its second chunk before all have had their first."""
    agents = driver.conversations(1000, 10)
    together = asyncio.Barrier(len(agents))

    async def arrives_whole(one):
        body, sent = one.streamed_request(driver.mock, 30, 0.25, together=together)
        return await driver.post(body) == b"".join(sent.events)

    calls = asyncio.gather(*map(arrives_whole, agents), return_exceptions=True)
    peak = await driver.peak_mb(calls)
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
LOOPFUSE_ONLY = {row.__name__: row for row in (long, kinds, burst, fleet, crowd, stall, soak)}
