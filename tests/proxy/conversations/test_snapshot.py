from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from detectors.messages import Call, Message
from proxy.conversations.keys import chain
from proxy.conversations.snapshot import Snapshot, Trail
from proxy.dialects.protocol import Located
from tests.detectors.transcripts import REFUSED, judge, run, turn

JUDGE = judge()
HISTORY = run(turn("query", REFUSED) * 3)
REPLY = Message("assistant", "Once more.", calls=(Call("query", "{}", "call_Xq7Tz9Lm3Vb8Kd2R"),))
RESULT = Message("tool", REFUSED, call_id=REPLY.calls[0].id)


def keyed(snapshot, message):
    return chain(snapshot.trail.key, [Located(message, 0)])[0]


def advanced(snapshot, messages, by=JUDGE):
    snapshot = snapshot.copy()
    for message in messages:
        snapshot.advance(by, keyed(snapshot, message))
    return snapshot


@pytest.fixture
def plain():
    return advanced(Snapshot(JUDGE.start(), Trail("root"), "policy"), HISTORY)


@pytest.fixture
def replied(plain):
    snapshot = plain.copy()
    snapshot.after_reply(JUDGE, keyed(snapshot, REPLY))
    return snapshot


def test_a_reply_that_was_folded_for_a_checkpoint_is_not_folded_again(plain, replied):
    by = Mock(wraps=JUDGE)
    for _ in range(2):  # A client may retry.
        assert (
            advanced(replied, [REPLY, RESULT], by).dump() == advanced(plain, [REPLY, RESULT]).dump()
        )
    assert [call.args[1] for call in by.advance.call_args_list] == [RESULT, RESULT]


@pytest.mark.parametrize(
    "sent_back",
    [
        [replace(REPLY, text="")],
        [replace(REPLY, reasoning="It may work now.", text="")],
        [Message("user", "Look at the logs instead."), REPLY],
        [REPLY, RESULT, REPLY],
    ],
)
def test_a_folded_reply_changes_no_state_whatever_the_client_sends_back(plain, replied, sent_back):
    assert advanced(replied, sent_back).dump() == advanced(plain, sent_back).dump()


def test_a_folded_reply_does_not_undo_a_reset(plain, replied):
    for snapshot in (plain, replied):
        snapshot.reset(JUDGE, snapshot.state.turns)
    assert advanced(replied, [REPLY]).dump() == advanced(plain, [REPLY]).dump()
    assert advanced(replied, [REPLY]).state.past == ()
