"""The docs can't drift from the commands and files that they name."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from proxy.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(params=PAGES, ids=lambda page: page.name)
def page(request):
    return request.param


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_and_flag_exists(page):
    for line in re.findall(r"(?:^|`|\$ )loopfuse ([a-z][^`#|>\n\\]*)", page.read_text(), re.M):
        command, words = typer.main.get_command(app), shlex.split(line.split(" -- ")[0])
        while hasattr(command, "get_command") and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, line
        flags = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= flags, line


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []
