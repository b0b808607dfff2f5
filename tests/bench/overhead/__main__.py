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
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import aiohttp
import uvloop

from tests.bench.overhead import gateways, peers
from tests.bench.overhead.measures import COMPARED, LOOPFUSE_ONLY, Driver
from tests.bench.overhead.mock import Mock
from tests.bench.overhead.report import report
from tests.bench.overhead.scale import scale
from tests.bench.overhead.workloads import Supply, read_turns

ROWS = ["start", *COMPARED, *LOOPFUSE_ONLY, "scale"]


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
    # Postgres refuses to run as root. So other users keep their own id in the namespace, and root
    # gets no user namespace, in which it could not switch to `nobody`.
    rights = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    namespace = ["unshare", *rights, "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    if subprocess.run([*namespace, "sh", "true"], check=False).returncode:
        sys.exit("Portkey needs a network namespace. Leave it out: --only loopfuse litellm nginx")
    os.execvp(namespace[0], [*namespace, "sh", *sys.orig_argv])


@contextmanager
def attached(command, gateway):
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
        self._samples = {name: defaultdict(list) for name in ("direct", *options.only)}

    async def measure(self):
        """Each gateway's medians."""
        rows, names = self._options.rows, self._options.only
        if "start" in rows:
            for name in names * (3 if self._options.scale >= 1 else 1):
                await self._start(name)
        if compared := [COMPARED[row] for row in COMPARED if row in rows]:
            await self._run(["direct", *names], compared)
        for row in LOOPFUSE_ONLY:
            if row in rows and "loopfuse" in names:
                await self._run(["loopfuse"], [LOOPFUSE_ONLY[row]])
        if "scale" in rows and "loopfuse" in names:
            self._note("loopfuse", await scale(partial(self._driver, "loopfuse")))
        return {
            name: {key: median(values) for key, values in samples.items()}
            for name, samples in self._samples.items()
        }

    async def _start(self, name):
        async with self._driver(name) as driver:
            ready = await driver.until_ready()
            await asyncio.sleep(1.5)
            before = driver.gateway.cpu_ms()
            await asyncio.sleep(1)
            idle, memory = driver.gateway.cpu_ms() - before, driver.gateway.memory_mb()
            self._note(name, {"ready_s": ready, "rest_mb": memory, "idle_cpu": idle})

    async def _run(self, names, measures):
        """In one new process of each gateway."""
        async with AsyncExitStack() as stack:
            drivers = {}
            for name in names:
                driver = drivers[name] = await stack.enter_async_context(self._driver(name))
                await driver.until_ready()
                await driver.warm_up()
            if self._options.attach and "loopfuse" in drivers:
                stack.enter_context(attached(self._options.attach, drivers["loopfuse"].gateway))
            for measure in measures:
                await self._in_turn({name: measure(driver) for name, driver in drivers.items()})
        for name, driver in drivers.items():
            if set(driver.actions) != {"pass"}:
                print(f"{name}: not every request passed: {dict(driver.actions)}", file=sys.stderr)

    async def _in_turn(self, measuring):
        """A batch for each, round after round: a machine's speed drifts from minute to minute."""
        while measuring:
            for name, batches in list(measuring.items()):
                if figures := await anext(batches, None):
                    self._note(name, figures)
                else:
                    del measuring[name]

    def _note(self, name, figures):
        print(name, re.sub(r"(\.\d\d)\d+", r"\1", str(figures)), file=sys.stderr)
        for key, value in figures.items():
            self._samples[name][key].append(value)

    @asynccontextmanager
    async def _driver(self, name, *flags):
        supply = Supply(self._turns)
        gc.freeze()  # or the driver's own collections show up as latency
        with gateways.running(name, self._mock, flags) as gateway:
            # Some peers close an idle connection after five seconds.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
            async with aiohttp.ClientSession(connector=connector) as session:
                yield Driver(gateway, self._mock, session, supply, self._options.scale)


async def run(options):
    mock = Mock()
    server = await mock.start()
    print(report(await Bench(options, mock).measure()))
    server.close()


def main():
    options = parse_arguments()
    for name in options.only:
        peers.install(name)
    if "portkey" in options.only:
        keep_to_loopback()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    uvloop.run(run(options))


if __name__ == "__main__":
    main()
