import sys

import pytest

from proxy.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in `tmp_path`. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOOPFUSE_CONFIG", raising=False)

    def command(line, *more):
        monkeypatch.setattr(sys, "argv", ["loopfuse", *line.split(), *more])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return command
