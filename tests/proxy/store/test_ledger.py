import asyncio
import time

import pytest
from msgspec.structs import replace

from detectors.messages import Spent
from proxy.store import ledger as ledger_module
from proxy.store.ledger import DAY, Ledger
from proxy.store.records import LedgerEntry
from proxy.store.retention import prune_ledger
from tests.harness.records import finding, rows
from tests.harness.server import eventually

wait = asyncio.run


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def worker(database, clock):
    """Makes the ledger of one more worker, which remembers nothing."""
    made = []

    def make(own_clock=clock):
        made.append(Ledger(database, own_clock))
        return made[-1]

    yield make
    for ledger in made:
        ledger.close()


def entry(key="k", kind="advice", **fields):
    return LedgerEntry(key=key, kind=kind, **{"turn": 3, "finding": finding()} | fields)


def prune(database, clock):
    while prune_ledger(database, clock.now) is not None:
        pass


def add_spent(ledger, name, tokens, dollars):
    ledger.add_spent(name, tokens, dollars)
    wait(ledger.sync([name]))


def spent(ledger, name):
    wait(ledger.sync([name]))
    return ledger.known_spent(name)


def test_another_worker_reads_an_entry_exactly_as_it_was_written(worker):
    sent = entry(text="a\0b \ud83d é", placement="user", anchor="a", policy="v1", position=7)
    assert wait(worker().write(sent)) is True
    other = worker()
    assert other.cached(["k"]) == []
    assert wait(other.read(["other", "k"])) == [sent]
    assert other.cached(["k"]) == [sent]


def test_entries_differ_by_kind_and_shadow_and_come_in_the_order_of_the_keys(worker):
    sent = [entry("b"), entry("b", shadow=True), entry("b", "stop"), entry("a")]
    ledger = worker()
    for each in sent:
        ledger.write_soon(each)
    ledger.close()
    found = wait(worker().read(["b", *map(str, range(12_000)), "a"]))
    assert (set(found), found[-1]) == (set(sent), sent[-1])


def test_a_later_entry_replaces_the_earlier_even_from_a_clock_that_is_behind(worker, clock):
    ahead, behind = worker(), worker(lambda: clock.now - 60)
    wait(ahead.write(entry(kind="stop", count=1)))
    wait(behind.read(["k"]))
    wait(behind.write(entry(kind="stop", count=2)))
    assert [each.count for each in wait(ahead.read(["k"]))] == [2]


def test_a_stop_lasts_an_hour_and_a_nudge_for_as_long_as_it_is_read(worker, database, clock):
    ledger = worker()
    for each in (entry("stop", "stop"), entry("read"), entry("unread", "release")):
        wait(ledger.write(each))
    clock.now += 3599
    assert len(wait(worker().read(["stop"]))) == 1
    clock.now += 2
    assert ledger.cached(["stop"]) == wait(worker().read(["stop"])) == []
    for _ in range(3):
        clock.now += 29 * DAY
        prune(database, clock)
        reader = worker()
        assert wait(reader.read(["read"])) == [entry("read")]
        reader.close()
    assert rows(database, "SELECT key FROM ledger") == [("read",)]


def test_a_checkpoint_is_stored_once_compressed_and_expires(worker, database, clock):
    state = b"\0state " * 10_000
    odd = "resp\0\ud800" + "x" * 10_000
    wait(worker().save_checkpoint(["a", "b", odd], state))
    wait(worker().save_checkpoint(["c"], b"later"))
    assert wait(worker().checkpoint(["none", "b", "c"])) == ("b", state)
    assert wait(worker().checkpoint([odd])) == (odd, state)
    assert wait(worker().checkpoint(["none"])) is None
    sizes = rows(database, "SELECT length(state) FROM ledger_checkpoints")
    assert len(sizes) == 2 and max(sizes) < (1000,)
    clock.now += 8 * DAY
    assert wait(worker().checkpoint(["a"])) is None
    prune(database, clock)
    assert (
        rows(database, "SELECT id FROM ledger_checkpoints UNION SELECT key FROM ledger_links") == []
    )


def test_a_checkpoint_that_nobody_waits_for_still_reaches_other_workers(worker):
    first, second = worker(), worker()

    async def save_and_read():
        first.save_checkpoint_soon(["a"], b"one")
        first.save_checkpoint_soon(["b"], b"two")
        return await first.checkpoint(["b"])

    assert wait(save_and_read()) == ("b", b"two")
    assert eventually(lambda: wait(second.checkpoint(["b"]))) == ("b", b"two")


def test_a_state_saved_twice_in_one_batch_lasts_as_long_as_its_later_link(worker, database, clock):
    ledger, state = worker(), bytes(range(256))

    async def save():
        ledger.count_run("run")  # This write goes at once, so the next two wait for one batch.
        ledger.save_checkpoint_soon(["b"], state)
        clock.now += 2 * DAY
        await ledger.save_checkpoint(["a"], state)

    wait(save())
    clock.now += 6 * DAY
    prune(database, clock)
    assert wait(worker().checkpoint(["b", "a"])) == ("a", state)


def test_a_checkpoint_that_another_worker_replaced_is_the_new_one(worker):
    first = worker()
    wait(first.save_checkpoint(["thread"], b"turn 1"))
    wait(worker().save_checkpoint(["thread"], b"turn 2"))
    assert wait(first.checkpoint(["thread"])) == ("thread", b"turn 2")


def test_other_unwritten_changes_do_not_hide_another_workers_checkpoint(worker):
    first = worker()
    wait(first.save_checkpoint(["thread"], b"turn 1"))
    wait(worker().save_checkpoint(["thread"], b"turn 2"))
    first.add_spent("another team", 5, 0)
    assert wait(first.checkpoint(["thread"])) == ("thread", b"turn 2")


def test_spending_adds_up_across_workers(worker, clock):
    first, second = worker(), worker()
    assert spent(first, "c") == Spent()
    add_spent(first, "c", 100, 0.5)
    clock.now += 30
    add_spent(second, "c", 20, 0.25)
    add_spent(second, "c", 10**30, float("nan"))
    assert spent(first, "c") == spent(second, "c") == Spent(30, 120, 0.75)


def test_runs_are_counted_across_workers(worker):
    for ledger in (worker(), worker()):
        ledger.count_run("a")
        ledger.close()
    assert wait(worker().runs(["b", "a"])) == [0, 2]


def test_of_two_totals_under_one_key_the_least_is_kept(worker, clock):
    first, second = worker(), worker()
    wait(first.save_total(["a", "b"], first.plus(None, 100, 0.25)))
    clock.now += 30
    wait(second.save_total(["b"], second.plus(None, 120, 0.125)))
    clock.now += 5
    key, total = wait(first.total(["none", "b", "a"]))
    assert (key, first.until_now(total)) == ("b", Spent(5, 100, 0.125))


def test_a_stop_by_chance_lasts_five_minutes(worker, clock):
    wait(worker().write(entry(kind="stop", finding=replace(finding(), by_chance=True))))
    clock.now += 299
    assert len(wait(worker().read(["k"]))) == 1
    clock.now += 2
    assert wait(worker().read(["k"])) == []


def test_in_an_outage_a_worker_remembers_and_writes_afterwards(worker, outage, counted):
    ledger = worker()
    wait(ledger.save_checkpoint(["a"], b"old"))
    with outage():
        assert wait(ledger.write(entry(kind="release"))) is False
        wait(ledger.save_checkpoint(["a"], b"new"))
        for _ in range(2):
            add_spent(ledger, "c", 5, 0)
        assert wait(ledger.read(["k"])) == [entry(kind="release")]
        assert wait(ledger.checkpoint(["a"])) == ("a", b"new")
        assert spent(ledger, "c").tokens == 10
    other = worker()
    assert eventually(lambda: wait(other.read(["k"]))) == [entry(kind="release")]
    eventually(lambda: spent(other, "c").tokens == 10)
    assert wait(other.checkpoint(["a"])) == ("a", b"new")
    assert counted("ledger_lost") == 0


def test_what_waits_to_be_written_is_bounded(worker, outage, counted, database, monkeypatch):
    monkeypatch.setattr(ledger_module, "UNWRITTEN_ROWS", 20)
    ledger = worker()
    with outage():
        wait(ledger.write(entry("first")))
        for number in range(99):
            ledger.write_soon(entry(str(number)))
    keys = eventually(lambda: rows(database, "SELECT key FROM ledger"))
    eventually(
        lambda: len(rows(database, "SELECT key FROM ledger")) + counted("ledger_lost") == 100
    )
    assert len(keys) <= 40


def test_a_long_outage_gives_up_counts_of_runs_and_keeps_what_a_team_spent(worker, monkeypatch):
    monkeypatch.setattr(ledger_module, "UNWRITTEN_ROWS", 20)
    monkeypatch.setattr(ledger_module.DbThreads, "start", lambda self: None)  # nothing is written
    ledger = worker()

    async def traffic():
        ledger.add_spent("budget", 15, 0)
        for number in range(99):
            ledger.count_run(str(number))

    wait(traffic())
    monkeypatch.undo()
    wait(ledger.sync(["budget"]))
    other = worker()
    eventually(lambda: spent(other, "budget").tokens == 15)
    assert wait(other.runs(["0", "98"])) == [0, 1]


def test_reads_do_not_wait_behind_a_blocked_write(worker, database):
    wait(worker().write(entry("earlier")))
    ledger = worker()
    with database.write() as holder:
        if not database.file:
            holder.exec_driver_sql("LOCK TABLE ledger IN EXCLUSIVE MODE")
        ledger.write_soon(entry("blocked"))
        assert wait(ledger.read(["earlier"])) == [entry("earlier")]
        assert rows(database, "SELECT key FROM ledger") == [("earlier",)]


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_restart_of_postgres_between_requests_goes_unnoticed(worker, postgres):
    ledger = worker()
    wait(ledger.read(["k"]))
    wait(worker().write(entry()))
    with postgres.away():
        pass
    assert wait(ledger.read(["k"])) == [entry()]
