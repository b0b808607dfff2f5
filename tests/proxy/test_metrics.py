from uuid import uuid4

from proxy import metrics
from proxy.dialects.protocol import Usage
from tests.harness.prometheus import total
from tests.harness.records import nudge, record, stop


def test_counts_requests_actions_tokens_and_cost():
    team = uuid4().hex
    for observed in (
        record(team=team, duration_ms=1500, first_byte_ms=250),
        record(team=team, cost=None, usage=Usage(-5, 1)),
        record(team=team, cost=None, usage=None),
        record(team=team, cost=None, usage=None, status=502, outcome="upstream_unreachable"),
        nudge(team=team),
        stop(team=team, mode="shadow"),
    ):
        metrics.observe(observed)
    text = metrics.render()[0].decode()

    def of(name, **labels):
        return total(text, f"loopfuse_{name}", team=team, **labels)

    assert [of("requests_total", verdict=v) for v in ("pass", "nudge", "stop")] == [5, 1, 0]
    assert of("requests_total", status="502", outcome="upstream_unreachable") == 1
    assert of("actions_total", mode="shadow", rung="withhold", detector="repeat") == 1
    assert [of("tokens_total", kind=kind) for kind in ("input", "output")] == [300, 31]
    assert of("cost_dollars_total") == 0.75
    assert [of("unpriced_requests_total", lacking=what) for what in ("usage", "price")] == [1, 1]
    assert (of("request_duration_seconds_sum"), of("first_byte_seconds_sum")) == (1.5, 0.25)


def test_a_client_s_text_makes_no_label():
    metrics.observe(record(model="from-client", path="/from-client", conversation_id="from-client"))
    assert b"from-client" not in metrics.render()[0]
