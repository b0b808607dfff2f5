import os
import shutil
from types import SimpleNamespace

import pytest

from proxy.teams import folder as module
from proxy.teams.folder import POLL_SECONDS, Folder

POLICY = b"# Ours.\nmode: shadow\naudit:\n  keep_days: 30\n"


@pytest.fixture
def wait(monkeypatch):
    """Polls as a server does, on a clock that needs no waiting. Says whether anything changed."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)

    def poll(folder, seconds=1.6):
        changed = False
        for _ in range(round(seconds / POLL_SECONDS)):
            clock.now += POLL_SECONDS
            changed |= folder.refresh()
        return changed

    return poll


@pytest.fixture
def path(config):
    return config({"teams/a.yaml": POLICY}).path / "teams" / "a.yaml"


@pytest.fixture
def folder(path):
    return Folder(path.parent.parent)


@pytest.mark.parametrize(
    "content",
    [
        POLICY.replace(b"30", b"31"),
        POLICY.replace(b"30", b"3"),
        b"# Ours.\nmode: shadow\n",
        b"# Ours.\nmode: shadow",
        b"# Ours.\n# mode: shadow\n",
        b"{}",
    ],
)
def test_a_save_is_taken_in(wait, folder, path, content):
    assert not wait(folder)
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert wait(folder)
    assert (folder.files["teams/a"].content, folder.files["teams/a"].problem) == (content, None)


@pytest.mark.parametrize("content", [b"", b"\n", b"# Ou", b"# Ours.\n", POLICY[:-2]])
def test_a_file_that_stays_empty_or_cut_short_is_a_problem(wait, folder, path, content):
    for _ in range(2):
        path.write_bytes(content)
        wait(folder)
        assert "cut short" in folder.files["teams/a"].problem
    path.write_bytes(POLICY)
    wait(folder)
    assert folder.files["teams/a"].problem is None


def test_a_slow_save_is_never_seen_in_part(wait, folder, path):
    path.unlink()
    assert not wait(folder, 0.4)
    with path.open("wb", buffering=0) as file:
        for line in [*POLICY.splitlines(keepends=True), b"rules: []\n"]:
            assert not wait(folder, 1.0)
            file.write(line)
    assert wait(folder)
    assert folder.files["teams/a"].content == POLICY + b"rules: []\n"


def test_a_file_that_never_keeps_still_delays_no_other(wait, folder, path):
    path.with_name("b.yml").write_text("mode: off")
    for length in range(8):
        path.write_text("#" * length)
        wait(folder, POLL_SECONDS)
    assert folder.files["teams/a"].content == POLICY
    assert folder.files["teams/b"].content == b"mode: off"


def test_a_removed_file_goes(wait, folder, path):
    path.unlink()
    assert wait(folder)
    assert folder.files == {}


def test_a_folder_that_vanishes_keeps_its_files(wait, folder):
    shutil.rmtree(folder.path)
    assert wait(folder)
    assert "No such file" in folder.problem
    assert folder.files["teams/a"].content == POLICY


def test_a_link_that_leads_nowhere_does_not_hide_other_files(wait, folder, path):
    path.with_name("loop.yaml").symlink_to("loop.yaml")
    path.with_name("dangling.yaml").symlink_to("nothing")
    os.mkfifo(path.with_name("pipe.yaml"))
    path.write_text("mode: off\n")
    assert wait(folder)
    assert {name: file.content for name, file in folder.files.items()} == {
        "teams/a": b"mode: off\n"
    }
