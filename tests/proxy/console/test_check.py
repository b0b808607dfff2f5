import json
import re
from pathlib import Path

import pytest

from tests.harness.records import rows
from tests.proxy.console.site import KEYS, bearer

STEP = {"tool": "query_db", "args": {"sql": "SELECT 1"}, "result": "Error: database is locked"}


def test_posted_steps_are_judged_and_not_stored(site):
    for steps, verdict in ((1, "pass"), (4, "nudge"), (12, "stop")):
        checked = site.post("/api/check", steps=[STEP] * steps).json()
        assert (checked["verdict"], checked["turns"]) == (verdict, steps)
        assert (checked["first_stop"] is not None) == (verdict == "stop")
    assert "query_db" in checked["reason"] and len(checked["fingerprints"]) == 10
    assert rows(site.database, "SELECT * FROM requests") == []


def test_the_teams_policy_judges(open_site):
    site = open_site(**{"teams/red.yaml": "tools: {query_db: {exempt: true}}"})
    assert site.post("/api/check", KEYS["red"], steps=[STEP] * 12).json()["verdict"] == "pass"
    assert site.post("/api/check", steps=[STEP] * 12, team="red").json()["verdict"] == "pass"
    assert site.post("/api/check", steps=[STEP], team="green").status_code == 404


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "JSON"),
        (b"\xff", "body"),
        (b'{"step": []}', "steps: Field required"),
        (b'{"steps": []}', "steps: "),
        (b'{"steps": [1, 2]}', "steps: "),
        (json.dumps({"steps": [STEP] * 10_001}).encode(), "at most 10000"),
        (b'{"steps": [], "\\ud800": 1}', "unicode"),
        (b'{"steps": ' + b"[" * 100_000, "body"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_steps_are_never_called_clean(site, body, cause):
    headers = bearer() | {"content-type": "application/json"}
    response = site.http.post("/admin/api/check", content=body, headers=headers)
    assert response.status_code in (400, 422) and cause in response.json()["detail"]


def test_a_lone_surrogate_in_a_step_is_no_error(site):
    body = b'{"steps": [{"tool": "a\\ud800", "args": {"x": "\\udfff"}, "result": "\\u0000"}]}'
    headers = bearer() | {"content-type": "application/json"}
    assert site.http.post("/admin/api/check", content=body, headers=headers).json()["turns"] == 1


def test_the_manual_lists_every_route_and_its_example_finds_a_loop(site):
    manual = (Path(__file__).parents[3] / "docs" / "console.md").read_text()
    routes = {
        (method.upper(), path.removeprefix("/api").replace("conversation_id", "id"))
        for path, methods in site.json("/openapi.json")["paths"].items()
        for method in methods
    }
    assert set(re.findall(r"^\| `(GET|POST) (\S+)`", manual, re.MULTILINE)) == routes
    example = json.loads(re.search(r"-d '(.*?)'", manual, re.DOTALL)[1])
    assert site.post("/api/check", **example).json()["verdict"] == "nudge"
