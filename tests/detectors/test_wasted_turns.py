from tests.detectors.transcripts import NOUNS, each, needs, run, shell, source, turn, verdict


def flailing(check):
    def lap(n):
        rejected = turn("edit", f"Error: no {NOUNS[n]} there", path="a.py", old=n, new="x")
        return rejected + turn("read", source(NOUNS[n]), path=NOUNS[n]) + check(n)

    return run(shell("test", "Error: it is broken"), each(12, lap))


def test_only_it_sees_edit_after_edit_rejected_each_in_a_new_way():
    assert needs("wasted_turns", flailing(lambda n: [])).verdict == "stop"


def test_a_check_that_moves_makes_up_for_the_waste():
    assert verdict(flailing(lambda n: shell("test", f"Error: now the {NOUNS[n]}"))) == "pass"


def test_reading_old_lines_through_new_windows_is_nudged_but_never_stopped():
    lines = source("route", 60).splitlines()

    def window(n):
        return turn("read", "\n".join(lines[n : n + 9]), path="a.py", start=n)

    messages = run(turn("read", "\n".join(lines), path="a.py"), each(40, window))
    assert needs("wasted_turns", messages).verdict == "nudge"
