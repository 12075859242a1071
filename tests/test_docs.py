import re
import shlex

import click
import pytest

from probe.cli import main
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "weights" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = rf"```{language}\n(.*?)```"
    return [b for page in PAGES for b in re.findall(pattern, page.read_text("utf-8"), re.DOTALL)]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:20])
def test_python_examples_run(code):
    names = {}
    exec(code, names)
    assert names["result"].verdict


def test_documented_commands_and_options_exist():
    lines = [
        line for block in blocks("sh") for line in block.splitlines() if line.startswith("probe ")
    ]
    assert len(lines) > 10
    for line in lines:
        command, words = main, shlex.split(line.split("|")[0], comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        known = {option for p in command.params for option in p.opts + p.secondary_opts}
        assert {word for word in words if word.startswith("-")} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text("utf-8")):
        text = (page.parent / target if target else page).read_text("utf-8")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-")
            for h in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings, (target, anchor)
