"""How fast the audit commands are on a big log, how the log grows, and what a kill -9 loses.

python -m tests.bench.storage [--requests 1000000] [--only sqlite|postgres]
"""

import argparse
import contextlib
import io
import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from proxy.cli import app
from proxy.store.content import sanitized
from proxy.store.database import Database
from proxy.store.rows import write_records
from tests.harness.agent import Agent
from tests.harness.model import ScriptedModel
from tests.harness.postgres import Postgres, find_binaries
from tests.harness.records import agent, finding, nudge, rows, run, stop
from tests.harness.server import Server
from tests.harness.wire import Say

DAYS = 30
BATCH = 100
LONGEST = 500
KILLS = 10
TEAMS = [f"team{number}" for number in range(20)]
TOOLS = [f"tool{number}" for number in range(50)]
DETECTORS = ["repeat", "no_progress", "cycle", "similar", "same_error"]
FILTERS = [
    "",
    "--team team0",
    "--team nobody",
    "--since 7d",
    "--since 21d --until 20d",
    "--tool tool0",
    "--tool nothing",
    "--detector cycle",
    "--team team19 --since 7d --tool tool49 --detector cycle",
]


def conversations(total):
    """Half are one request, the rest up to 20; one in five of those is nudged twice and stopped."""
    dice, made = random.Random(0), 0
    began = time.time() - DAYS * 86400
    while made < total:
        turns = LONGEST if not made else dice.choice([1, dice.randint(2, 20)])
        name = "longest" if not made else dice.randbytes(10).hex()
        [team] = dice.choices(TEAMS, [1 / rank for rank in range(1, 21)])
        tool = dice.choice(TOOLS)
        steps = [(tool, f'{{"path": "{n}"}}', dice.randbytes(100).hex()) for n in range(turns - 1)]
        start = began + made / total * (DAYS * 86400 - LONGEST)
        records = run(agent(steps), start=start, conversation_id=name, team=team)
        if turns > 3 and dice.random() < 0.2:
            found = finding(tool=tool, detector=dice.choice(DETECTORS))
            for each, model in zip(records[-3:], (nudge, nudge, stop), strict=True):
                acted = model(found)
                each.verdict, each.findings = acted.verdict, acted.findings
                each.actions = acted.actions
        made += turns
        yield from records


def fill(database, total):
    """Returns the CPU seconds that the writer's own work took."""
    records, cpu = itertools.islice(conversations(total), total), 0
    while batch := list(itertools.islice(records, BATCH)):
        began = time.process_time()
        with database.write() as connection:
            write_records(connection, [sanitized(each) for each in batch])
        cpu += time.process_time() - began
    return cpu


def seconds(command, url):
    """The median of three runs in this process, so without Python's start-up."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            app(["audit", *command.split(), "--database", url], standalone_mode=False)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def size(database):
    if database.file:
        [(pages,)], [(each,)] = (rows(database, f"PRAGMA page_{x}") for x in ("count", "size"))
        return pages * each
    total = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
    return rows(database, total)[0][0]


def measure_commands(url, total):
    with contextlib.closing(Database(url)) as database:
        database.migrate()
        cpu = fill(database, total)
        [counts] = rows(database, "SELECT count(*), sum(nudges), sum(stops) FROM conversations")
        print("{:,} requests, {:,} conversations, {:,} nudges, {:,} stops".format(total, *counts))
        print(
            f"{size(database) / total:,.0f} bytes and {cpu / total * 1e6:.0f} µs of CPU a request"
        )
    slowest = 0
    for command in ("blocked", "conversations", "conversations --stopped", "stats", "show longest"):
        flags = [""] if command.startswith("show") else FILTERS
        times = {each: seconds(f"{command} {each}", url) for each in flags}
        worst = max(times, key=times.get)
        slowest = max(slowest, times[worst])
        print(f"  audit {command:24} {times['']:.3f} s; at worst {times[worst]:.3f} s  {worst}")
    return slowest < 1


def measure_growth(new_url, folder):
    """Through a real proxy, whose every request carries the whole history."""
    dice, per_turn = random.Random(0), []
    with ScriptedModel(lambda asked: Say(calls=[("read", f'{{"n": {len(asked.body)}}}')])) as model:
        for turns in (100, 200, 400):
            url = new_url()
            with contextlib.closing(Database(url)) as database:
                database.migrate()
                empty = size(database)
                server = Server(folder / f"server{turns}", "--upstream", model.url, database=url)
                try:
                    client = Agent(server.openai(), tool=lambda _: dice.randbytes(400).hex(" ", 2))
                    client.run(turns)
                finally:
                    server.stop()
                assert len(client.steps) == turns
                # The results must read as words: a finding would add a checkpoint to each turn.
                assert not rows(database, "SELECT 1 FROM findings")
                grown = size(database) - empty
            sent = sum(len(asked.body) for asked in model.asked)
            model.asked.clear()
            per_turn.append(grown / turns)
            print(f"  {turns} turns: {sent:,} bytes sent, {per_turn[-1]:,.0f} stored a turn")
    return per_turn[-1] < per_turn[0] * 1.25


def measure_loss(new_url, folder):
    """How long before a kill -9 the oldest missing request had been answered."""
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello."}]}
    windows = [0]
    with ScriptedModel() as model:
        for _ in range(KILLS):
            server, answered = (
                Server(folder / "killed", "--upstream", model.url, database=new_url()),
                [],
            )
            end = time.monotonic() + random.uniform(1, 1.2)
            while time.monotonic() < end:
                server.http.post("/v1/chat/completions", json=body).raise_for_status()
                answered.append(time.monotonic())
            server.process.kill()
            server.stop()
            missing = answered[len(server.rows("SELECT id FROM requests")) :]
            windows += [answered[-1] - moment for moment in missing]
    print(f"  kill -9, {KILLS} times: at most the last {max(windows) * 1000:.0f} ms were missing")
    return max(windows) < 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    met = []
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["XDG_DATA_HOME"] = str(folder)  # for the spools
        numbers = itertools.count()
        for kind in [options.only] if options.only else ["sqlite", "postgres"]:
            print(kind)
            if kind == "postgres":
                binaries = find_binaries() or sys.exit("Postgres is not installed")
                new_url = stack.enter_context(contextlib.closing(Postgres(binaries))).new_database
            else:
                new_url = lambda: f"sqlite:///{folder}/{next(numbers)}.db"  # noqa: E731
            met.append(measure_commands(new_url(), options.requests))
            met += [measure(new_url, folder) for measure in (measure_growth, measure_loss)]
    sys.exit(0 if all(met) else "A target was missed: 1 s a page, even growth, or 200 ms.")


if __name__ == "__main__":
    main()
