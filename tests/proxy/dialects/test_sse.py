import random

import pytest

from proxy.dialects.sse import Splitter, data_of


def split(chunks, limit=1 << 20):
    splitter = Splitter(limit)
    return [event for chunk in chunks for event in splitter.feed(chunk)], splitter.rest()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_events_end_at_a_blank_line(newline):
    events = [b": hello\n\n", b"event: a\ndata: 1\ndata: 2\n\n", "data: é\n\n".encode()]
    events = [event.replace(b"\n", newline) for event in events]
    assert split([b"".join(events) + b"data: unf"]) == (events, b"data: unf")


def test_an_event_comes_out_with_its_last_byte():
    splitter = Splitter(100)
    assert splitter.feed(b"data: 1\r\n\r") == []
    assert splitter.feed(b"\n") == [b"data: 1\r\n\r\n"]


def test_any_cutting_gives_the_same_events_and_loses_no_byte():
    rng = random.Random(1)
    for _ in range(3000):
        stream = b"".join(rng.choices([b"\n", b"\n\n", b"\r", b"\r\n", b"data: x", b":"], k=12))
        cuts = sorted(rng.choices(range(len(stream)), k=rng.randrange(20)))
        events, rest = split(stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
        assert b"".join(events) + rest == stream
        assert (events, rest) == split([stream])


def test_an_endless_event_is_not_hoarded():
    splitter, out = Splitter(100), b""
    for _ in range(50):
        out += b"".join(splitter.feed(b"x" * 30))
        assert len(splitter.rest()) <= 100
    assert out + splitter.rest() == b"x" * 1500
    assert splitter.feed(b"\n\ndata: 1\n\n")[-1] == b"data: 1\n\n"


@pytest.mark.parametrize(
    ("event", "data"),
    [
        (b"data: 1\n\n", b"1"),
        (b"data:1", b"1"),
        (b"\xef\xbb\xbfdata: 1\n\n", b"1"),
        (b"id: 7\r\ndata:[1,\r\n: note\r\ndata:2]\r\n\r\n", b"[1,\n2]"),
        (b": data: no\n\n", b""),
    ],
)
def test_data_of(event, data):
    assert data_of(event).strip() == data
