"""Runs each gateway in turn against one mock upstream, and prints medians and ratios."""

import argparse
import asyncio
import gc
import os
import re
import resource
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median

import aiohttp
import uvloop

from tests.bench.overhead import gateways, peers
from tests.bench.overhead.measures import COMPARED, LOOPFUSE_ONLY, Driver
from tests.bench.overhead.mock import Mock
from tests.bench.overhead.report import report
from tests.bench.overhead.workloads import Supply, read_turns

ROWS = ["start", *COMPARED, *LOOPFUSE_ONLY]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.overhead", description=__doc__)
    parser.add_argument("runs", type=Path, help="a folder of recorded runs, as .jsonl or .jsonl.gz")
    parser.add_argument("--only", nargs="+", choices=gateways.NAMES, default=gateways.NAMES)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the counts")
    parser.add_argument(
        "--attach",
        metavar="COMMAND",
        help="runs beside Loopfuse once it is warm, such as 'py-spy record -o out.svg -p {pid}'",
    )
    options = parser.parse_args()
    if not any(options.runs.glob("*.jsonl*")):
        parser.error(f"{options.runs} holds no .jsonl or .jsonl.gz file")
    return options


def keep_to_loopback():
    """Portkey listens on every interface, so the whole run moves to where there is only one."""
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return
    namespace = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
    ]
    if subprocess.run([*namespace, "sh", "true"], check=False).returncode:
        sys.exit("Portkey needs a network namespace. Leave it out: --only loopfuse litellm nginx")
    os.execvp(namespace[0], [*namespace, "sh", *sys.orig_argv])


@contextmanager
def attached(command, gateway):
    if not command:
        yield
        return
    with subprocess.Popen(shlex.split(command.replace("{pid}", str(gateway.process.pid)))) as tool:
        try:
            yield
        finally:
            tool.send_signal(signal.SIGINT)


class Bench:
    def __init__(self, options, mock):
        self._options = options
        self._mock = mock
        self._turns = read_turns(options.runs)

    async def measure(self, name):
        rows = self._options.rows
        if name == "direct":
            return await self._run(name, [COMPARED["agent"]] if "agent" in rows else [])
        figures = await self._start(name) if "start" in rows else {}
        figures |= await self._run(name, [COMPARED[row] for row in COMPARED if row in rows])
        for row in LOOPFUSE_ONLY:
            if row in rows and name == "loopfuse":
                figures |= await self._run(name, [LOOPFUSE_ONLY[row]])
        return figures

    async def _start(self, name):
        ready, memory, idle = [], [], []
        for _ in range(3 if self._options.scale >= 1 else 1):
            async with self._driver(name) as driver:
                ready.append(await driver.until_ready())
                await asyncio.sleep(1.5)
                before = driver.gateway.cpu_ms()
                await asyncio.sleep(1)
                idle.append(driver.gateway.cpu_ms() - before)
                memory.append(driver.gateway.memory_mb())
        return {"ready_s": median(ready), "rest_mb": median(memory), "idle_cpu": median(idle)}

    async def _run(self, name, measures):
        """In one new process of the gateway."""
        figures = {}
        if not measures:
            return figures
        async with self._driver(name) as driver:
            await driver.until_ready()
            await driver.warm_up()
            with attached(name == "loopfuse" and self._options.attach, driver.gateway):
                for measure in measures:
                    found = await measure(driver)
                    print(name, re.sub(r"(\.\d\d)\d+", r"\1", str(found)), file=sys.stderr)
                    figures |= found
        if set(driver.actions) != {"pass"}:
            print(f"{name}: not every request passed: {dict(driver.actions)}", file=sys.stderr)
        return figures

    @asynccontextmanager
    async def _driver(self, name):
        supply = Supply(self._turns)
        gc.freeze()  # or the driver's own collections show up as latency
        with gateways.running(name, self._mock) as gateway:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                yield Driver(gateway, self._mock, session, supply, self._options.scale)


async def run(options):
    mock = Mock()
    server = await mock.start()
    bench = Bench(options, mock)
    print(report({name: await bench.measure(name) for name in ("direct", *options.only)}))
    server.close()


def main():
    options = parse_arguments()
    for name in options.only:
        if name != "loopfuse":
            peers.install(name)
    if "portkey" in options.only:
        keep_to_loopback()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    uvloop.run(run(options))


if __name__ == "__main__":
    main()
