import json
import random

import pytest
from msgspec import Raw

from detectors import analyze
from proxy.dialects import CHAT, abridging
from proxy.dialects.abridging import _KEPT as KEPT
from proxy.dialects.abridging import abridged, full_length


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_both_ends_stay_as_they_were_wherever_the_cuts_fall(monkeypatch, ensure_ascii):
    for name, value in {"_KEPT": 40, "_LARGE_BYTES": 100, "_PIECE_BYTES": 16}.items():
        monkeypatch.setattr(abridging, name, value)
    rng = random.Random(0)
    for _ in range(300):
        letters = rng.choice(['ab"\\\né😀', "😀語", "\\", "u\\n"])
        text = "".join(rng.choices(letters, k=rng.randrange(300, 400)))
        item = json.dumps({"a": '"', "b": [text, 1]}, ensure_ascii=ensure_ascii).encode()
        read = json.loads(abridged(Raw(item)))
        head, _, rest = read["b"][0].partition("\n[left out: ")
        tail = rest.partition("]\n")[2]
        assert text.startswith(head) and text.endswith(tail)
        assert 40 <= len(head) < 100 and 40 <= len(tail) < 100
        assert full_length(read["b"][0]) == len(text)
        assert (read["a"], read["b"][1]) == ('"', 1)


def result(text):
    body = json.dumps({"messages": [{"role": "tool", "content": text}]}).encode()
    return CHAT.read(body).messages()[0].message.text


LOG = "".join(f"{n}: compiled a module of the project\n" for n in range(100_000))


def test_what_is_left_out_still_tells_results_apart():
    assert 2 * KEPT < len(result(LOG)) < 3 * KEPT
    assert result(LOG) != result(LOG.replace("\n50000:", "\n50001:"))


def test_a_huge_result_that_differs_only_in_its_noise_is_the_same_result():
    logs = [result(f"Error: failed in {10**n}.5s\n{LOG}") for n in range(5)]
    found = analyze([{"tool": "build", "args": {}, "result": log} for log in logs]).findings
    assert "no_progress" in {finding.detector for finding in found}


def test_a_text_of_few_characters_in_many_bytes_stays_whole():
    assert result("語" * 2 * KEPT) == "語" * 2 * KEPT
