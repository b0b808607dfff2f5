import asyncio
import socket
import threading

import pytest

from tests.harness import wire
from tests.harness.agent import Agent, stubborn
from tests.harness.server import eventually, loopfuse
from tests.harness.wire import Say

pytestmark = pytest.mark.slow

KEYED_ROUTE = """
routes:
  - {models: ["*"], url: "%s", api_key_env: PROVIDER_KEY}
"""


def problem(tmp_path, *flags, env=None):
    done = loopfuse(
        "serve", "--database", f"sqlite:///{tmp_path}/a.db", "--port", 0, *flags, env=env
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def test_a_taken_port_is_one_clear_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in problem(tmp_path, "--port", port)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--prot", "1"], "--prot"),
        (["--mode", "loud"], "loud"),
        (["--upstream", "localhost:8000"], "--upstream"),
        (["--database", "mysql://db"], "postgresql://"),
    ],
)
def test_a_bad_flag_is_one_clear_line(tmp_path, flags, named):
    assert named in problem(tmp_path, *flags)


def test_a_bad_policy_is_one_clear_line(tmp_path):
    (tmp_path / "default.yaml").write_text("detectors:\n  repeat:\n    stop_after: 3\n")
    line = problem(tmp_path, env={"LOOPFUSE_CONFIG": str(tmp_path)})
    assert "default.yaml:3" in line and "stop_at" in line


def test_an_upstream_that_is_this_server_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    assert "itself" in problem(
        tmp_path, "--port", port, "--upstream", f"http://localhost:{port}/v1"
    )


def test_provider_keys_without_team_keys_stay_on_loopback(tmp_path, model):
    (tmp_path / "upstreams.yaml").write_text(KEYED_ROUTE % model.url)
    flags = ("--config", tmp_path, "--host", "0.0.0.0")
    assert "loopfuse keys" in problem(tmp_path, *flags, env={"PROVIDER_KEY": "sk-ours"})


def test_a_web_page_cannot_spend_provider_keys(serve, model):
    server = serve(
        config={"upstreams.yaml": KEYED_ROUTE % model.url}, env={"PROVIDER_KEY": "sk-ours"}
    )
    body = {"model": "m", "messages": []}
    for header in ({"origin": "null"}, {"sec-fetch-site": "cross-site"}, {"host": "rebound.test"}):
        assert (
            server.http.post("/v1/chat/completions", json=body, headers=header).status_code == 403
        )
    assert not model.asked
    assert server.http.post("/v1/chat/completions", json=body).status_code == 200


def test_without_a_token_the_start_up_message_has_a_link_that_signs_in(serve):
    server = serve("--mode", "Shadow", env={"LOOPFUSE_ADMIN_TOKEN": " "})
    link = server.log.split("Console:")[1].split()[0]
    assert server.http.get("/admin/api/conversations").status_code == 401
    page = server.http.get(link, follow_redirects=True)
    assert page.status_code == 200 and "Overview" in page.text


def test_sigterm_lets_streams_finish_and_writes_every_row(serve, model):
    server, terminated = serve(), threading.Event()

    async def script(asked):
        first, *rest = wire.events("chat", Say("All of it"), asked.json)
        response = await asked.stream([first])
        await asyncio.to_thread(terminated.wait, 20)
        await response.write(b"".join(rest))
        return response

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    model.script = script
    stream = server.openai().chat.completions.create(model="m", messages=[], stream=True)
    server.process.terminate()
    eventually(refuses_connections)
    terminated.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "All of it"
    server.process.wait(20)
    assert server.rows("SELECT outcome FROM requests") == [{"outcome": "complete"}]


def test_several_workers_stop_a_loop_like_one(serve, model):
    model.script = stubborn
    alone = Agent(serve().openai())
    shared = Agent(serve("--workers", "2").openai(default_headers={"connection": "close"}))
    alone.run(), shared.run()
    assert shared.actions == alone.actions
