"""A config folder, and the teams that a server would make of it."""

import pytest

from proxy.errors import Refusal, SetupError
from proxy.teams.folder import Folder
from proxy.teams.loading import Loader
from proxy.teams.registry import Teams


class ConfigFolder:
    def __init__(self, path, files=None):
        self.path = path
        (path / "teams").mkdir(parents=True, exist_ok=True)
        self.save(files or {})
        self.loader = Loader(None)

    def save(self, files):
        """`None` removes a file."""
        for name, content in files.items():
            if content is None:
                (self.path / name).unlink()
            else:
                data = content if isinstance(content, bytes) else content.encode()
                (self.path / name).write_bytes(data)

    def teams(self, mode=None):
        return Teams(self.path, mode)

    def problem(self):
        """Why a server would not start, with paths from the folder."""
        with pytest.raises(SetupError) as raised:
            self.teams()
        return str(raised.value).replace(f"{self.path}/", "")

    def reload(self, files=None):
        """What is in force for a server that saw every earlier `reload` too."""
        self.save(files or {})
        return self.loader.load(Folder(self.path).files)


def refusal(teams, path_team, headers=None):
    with pytest.raises(Refusal) as raised:
        teams.admit(path_team, headers or {})
    return raised.value
