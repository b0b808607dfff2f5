"""A real server between an upstream and a client that misbehave."""

import itertools
import json
import socket
import time

import httpx
import psutil
import pytest

from tests.harness import wire
from tests.harness.server import Server, eventually
from tests.proxy.upstream.raw_server import LAST_CHUNK, STREAM_HEAD, RawServer, chunk, whole

pytestmark = pytest.mark.slow

SAY = wire.Say("A reply that is long enough to come in several pieces.")
EVENTS = wire.events("chat", SAY, {})
BEGINNING = b"".join(EVENTS[:3])
REPLY = wire.render("chat", SAY, {})
CHAT, UNJUDGED = "/v1/chat/completions", "/v1/audio/speech"
numbers = itertools.count()


class Setting:
    """Gives each request a unique path suffix or model name, by which its audit row is found."""

    def __init__(self, folder, upstream):
        limits = "limits: {upstream_timeout: 1.5, max_body_bytes: 4000000}"
        url = upstream.url.replace("//", "//me:hunter2@") + "/base/v1?token=hunter2"
        self.server = Server(folder, "--upstream", url, config={"operator.yaml": limits})
        self.process = psutil.Process(self.server.process.pid)
        self.upstream = upstream

    def request(self, path=CHAT, stream=False):
        name = f"n{next(numbers)}"
        self._mark = name if path == CHAT else f"{path}/{name}"
        body = {"model": name, "stream": stream, "messages": [{"role": "user", "content": "Hi"}]}
        return (path if path == CHAT else self._mark), json.dumps(body).encode()

    def post(self, *path, **options):
        """The reply, its bytes, and whether it ended properly."""
        path, body = self.request(*path, **options)
        self.received = b""
        with self.server.http.stream("POST", path, content=body) as reply:
            try:
                for data in reply.iter_raw():
                    self.received += data
            except httpx.RemoteProtocolError:
                return reply, self.received, False
        return reply, self.received, True

    def connect(self, path, body, headers=""):
        client = socket.create_connection(("127.0.0.1", self.server.port), timeout=20)
        head = f"POST {path} HTTP/1.1\r\n{headers or 'host: localhost'}\r\n"
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        return client

    def row(self):
        sql = "SELECT * FROM requests WHERE model = :mark OR path = :mark"
        [row] = self.server.rows(sql, at_least=1, mark=self._mark)
        assert "hunter2" not in str(row)
        return row["status"], row["outcome"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with RawServer() as upstream:
        setting = Setting(tmp_path_factory.mktemp("server"), upstream)
        yield setting
        setting.server.stop()
    assert "hunter2" not in setting.server.log
    assert "Traceback" not in setting.server.log


@pytest.fixture
def setting(running):
    """After a test, the server must be healthy and have no upstream connection in use."""
    running.upstream.seen.clear()
    yield running
    running.upstream.script = lambda e: e.send(whole(REPLY, headers=b"connection: close\r\n"))
    assert running.post()[1] == REPLY
    eventually(lambda: not running.upstream.open)


def after(*parts, then):
    def script(exchange):
        exchange.send(*parts)
        time.sleep(0.05)
        then(exchange)

    return script


def reset(exchange):
    exchange.reset()


def close(exchange):
    exchange.close()


def hang(exchange):
    exchange.hang()


def garble(exchange):
    exchange.send(b"\x00\xffnot HTTP\r\n\r\n")
    exchange.hang()


@pytest.mark.parametrize(
    ("script", "status", "outcome"),
    [
        (reset, 502, "upstream_broke"),
        (close, 502, "upstream_broke"),
        (garble, 502, "upstream_broke"),
        (after(whole(REPLY)[:-9], then=close), 502, "upstream_broke"),
        (hang, 504, "upstream_silent"),
    ],
)
def test_no_whole_reply(setting, script, status, outcome):
    setting.upstream.script = script
    reply, received, _ = setting.post()
    assert (reply.status_code, json.loads(received)["error"]["code"]) == (status, outcome)
    assert b"hunter2" not in received
    assert (setting.row(), len(setting.upstream.seen)) == ((status, outcome), 1)


@pytest.mark.parametrize("path", [CHAT, UNJUDGED])
@pytest.mark.parametrize(
    "fault", [reset, close, garble, pytest.param(hang, marks=pytest.mark.slow)]
)
def test_a_stream_that_breaks_arrives_as_far_as_it_came_and_broken(setting, path, fault):
    def script(exchange):
        exchange.send(STREAM_HEAD, chunk(BEGINNING + b"data: {"))
        eventually(lambda: setting.received)
        fault(exchange)

    setting.upstream.script = script
    assert setting.post(path, stream=True)[1:] == (BEGINNING + b"data: {", False)
    assert setting.row() == (200, "upstream_broke")


def test_a_stream_that_is_ended_early_gets_no_ending_from_us(setting):
    setting.upstream.script = lambda e: e.send(STREAM_HEAD, chunk(BEGINNING), LAST_CHUNK)
    assert setting.post(stream=True)[1] == BEGINNING
    assert setting.row() == (200, "upstream_broke")


@pytest.mark.parametrize("stream", [False, True])
def test_garbage_in_a_well_formed_reply_passes_untouched(setting, stream):
    garbage = b'data: \xff{"choices": 1}\n\n' + bytes(range(256))
    setting.upstream.script = lambda e: e.send(STREAM_HEAD, chunk(garbage), LAST_CHUNK)
    assert setting.post(stream=stream)[1:] == (garbage, True)


def test_a_drip_that_outlasts_the_timeout_arrives_whole(setting):
    stream = b"".join(EVENTS)

    def drip(exchange):
        exchange.send(STREAM_HEAD)
        for index in range(len(stream)):
            exchange.send(chunk(stream[index : index + 1]))
            time.sleep(2 / len(stream))
        exchange.send(LAST_CHUNK)

    setting.upstream.script = drip
    assert setting.post(stream=True)[1:] == (stream, True)
    assert setting.row() == (200, "complete")


def test_an_idle_connection_that_is_closed_costs_the_client_nothing(setting):
    setting.upstream.script = after(whole(REPLY), then=close)
    for _ in range(4):
        assert setting.post()[1] == REPLY
        eventually(lambda: not setting.upstream.open)
    assert setting.row() == (200, "complete")


@pytest.mark.parametrize(
    ("reply", "status", "note"),
    [
        (whole(headers=b"x-note: a\x1bb\x0b\r\n"), 200, "a b"),
        (whole(headers=b"content-length: 2\r\n"), 502, None),
        (b"HTTP/1.1 304 Not Modified\r\ncontent-length: 55\r\n\r\n", 304, None),
    ],
)
def test_an_odd_reply_is_passed_on_or_refused_in_good_form(setting, reply, status, note):
    setting.upstream.script = lambda e: e.send(reply)
    got, _, ended = setting.post(UNJUDGED)
    assert (got.status_code, got.headers.get("x-note"), ended) == (status, note, True)


@pytest.mark.parametrize("path", [CHAT, UNJUDGED])
@pytest.mark.parametrize("sent", [(), (STREAM_HEAD, chunk(BEGINNING))])
def test_a_client_that_leaves_cancels_the_upstream_call(setting, path, sent):
    setting.upstream.script = after(*sent, then=hang)
    with setting.connect(*setting.request(path, stream=True)) as client:
        eventually(lambda: setting.upstream.seen)
        assert not sent or client.recv(100)
    assert setting.row() == (200 if sent else None, "client_left")
    eventually(lambda: not setting.upstream.open)


@pytest.mark.parametrize("path", [CHAT, UNJUDGED])
@pytest.mark.parametrize("piece", [b": " + b"x" * 65000 + b"\n\n", b"x" * 65000], ids=["ev", "raw"])
def test_a_client_that_reads_nothing_holds_the_upstream_back(setting, path, piece):
    sent = []

    def flood(exchange):
        exchange.send(STREAM_HEAD)
        for _ in range(4000):
            exchange.send(chunk(piece))
            sent.append(len(piece))

    setting.upstream.script = flood
    before = setting.process.memory_info().rss
    with setting.connect(*setting.request(path, stream=True)):
        time.sleep(2)
        assert 0 < sum(sent) < 50e6
        assert setting.process.memory_info().rss - before < 30e6
    assert setting.row() == (200, "client_left")


@pytest.mark.parametrize(
    "path",
    [
        "/v1/../admin",
        "/v1/%2e%2e/x",
        "/v1/%252e%252e/x",
        "/v1/..%5cx",
        "/v1//x",
        "/v1/../chat/completions",
        "/t/default/v1/../x",
        "/openai/deployments/../chat/completions",
    ],
)
def test_no_path_leaves_the_base(setting, path):
    with setting.connect(path, setting.request()[1]) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 400 ")
    assert not setting.upstream.seen


def test_no_header_or_absolute_target_chooses_another_host(setting):
    setting.upstream.script = lambda e: e.send(whole(REPLY))
    with RawServer() as other:
        place = other.url.removeprefix("http://")
        named = f"host: localhost\r\nx-forwarded-host: {place}\r\nx-original-url: {other.url}"
        for path, headers in [(CHAT, named), (CHAT, f"host: {place}"), (other.url + CHAT, "")]:
            with setting.connect(f"{path}?token=1", setting.request()[1], headers) as client:
                assert client.recv(100).startswith(b"HTTP/1.1 200 ")
    assert not other.seen
    for sent in setting.upstream.seen:
        assert sent.target == "/base/v1/chat/completions?token=hunter2"
        assert place not in repr(sent.headers)


def test_hundreds_of_faults_leave_no_socket_or_memory_behind(setting):
    def suffer(times):
        for fault in [reset, close, garble, hang] * times:
            setting.upstream.script = lambda e, fault=fault: (
                e.send(STREAM_HEAD, chunk(BEGINNING)),
                fault(e),
            )
            path, body = setting.request(stream=True)
            with setting.connect(path, body + b" " * 200_000) as client:
                client.recv(100)
        setting.row()
        eventually(lambda: not setting.upstream.open)
        return setting.process.num_fds(), setting.process.memory_info().rss

    sockets, memory = suffer(25)
    _, later_memory = suffer(125)
    eventually(lambda: setting.process.num_fds() <= sockets)
    assert later_memory - memory < 15e6  # their bodies come to 100 MB
