import asyncio
import threading
import time

from proxy.store import lane as lane_module
from proxy.store.lane import Lane
from tests.harness.server import eventually


def test_after_a_failure_only_the_chore_tries_until_it_succeeds(monkeypatch):
    monkeypatch.setattr(lane_module, "CHORE_INTERVAL", 0.01)
    away, tried = threading.Event(), []

    def use_database():
        if away.is_set():
            raise OSError("away")

    lane = Lane("test", use_database)
    assert asyncio.run(lane.run(lambda: "first")) == "first"
    away.set()
    assert asyncio.run(lane.run(use_database)) is None
    assert lane.submit(lambda: tried.append(1)).done()
    away.clear()
    eventually(lambda: not lane.trouble)
    assert asyncio.run(lane.run(lambda: "again")) == "again"
    assert tried == []
    lane.close()


def test_only_the_first_job_waits_on_a_database_that_hangs():
    answers = threading.Event()
    lane = Lane("test", lambda: False)
    assert asyncio.run(lane.run(answers.wait)) is None
    eventually(lambda: lane.trouble)
    assert lane.submit(answers.wait).done()
    answers.set()
    eventually(lambda: not lane.trouble)
    lane.close()


def test_a_job_that_waited_too_long_is_not_started_but_the_last_one_is():
    answers, started = threading.Event(), []
    lane = Lane("test", lambda: False)
    lane.submit(answers.wait)
    late = lane.submit(lambda: started.append("late"))
    time.sleep(lane_module.PATIENCE)
    answers.set()
    assert late.result(30) is None
    lane.close(lambda: started.append("last"))
    assert started == ["last"]
