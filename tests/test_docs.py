"""Every Python example runs, every transcript is real, and every link leads somewhere."""

import re
import shlex

import pytest

from tests.helpers import DOCS, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def pages_with(pattern):
    found = {page: re.findall(pattern, page.read_text(), re.S) for page in PAGES}
    return [pytest.param(page, matches, id=page.name) for page, matches in found.items() if matches]


@pytest.mark.parametrize(("page", "blocks"), pages_with(r"```python\n(.*?)```"))
def test_python_examples_run(page, blocks, monkeypatch):
    monkeypatch.chdir(ROOT)
    scope = {"__name__": "example"}

    for block in blocks:
        exec(compile(block, page.name, "exec"), scope)

    for name in [name for name in scope if name.startswith("test_")]:
        scope[name]()
    assert any("assert " in block for block in blocks), "a page's examples should show what to expect"


@pytest.mark.parametrize(("page", "transcripts"), pages_with(r"```console\n\$ reconcile ([^\n]*)\n(.*?)```"))
def test_transcripts_are_real(page, transcripts, run_command, monkeypatch):
    monkeypatch.chdir(ROOT)

    for command, output in transcripts:
        assert run_command(*shlex.split(command)).out == output


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(("page", "links"), pages_with(r"\]\((?!http)([^)#]*)#?([^)]*)\)"))
def test_links_lead_somewhere(page, links):
    for path, anchor in links:
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)
