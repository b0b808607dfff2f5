from functools import partial

import pytest

from tests.harness.config import ConfigFolder


@pytest.fixture
def config(tmp_path):
    """Makes a folder from {name: content}."""
    return partial(ConfigFolder, tmp_path / "config")
