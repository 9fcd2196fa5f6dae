"""The manual: its Python runs, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import aidrx
from aidrx.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("capture.pcap", "capture.csv"):
        aidrx.write_trace(aidrx.generate("web", duration_s=60, page_gap_s=6), name)
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(page, "python")))
    exec(compile(script.read_text(), script, "exec"), {"__name__": __name__})
    assert capsys.readouterr().out or len(list(tmp_path.iterdir())) > 3, (
        "the page's code shows and writes nothing"
    )


@each_page
def test_commands_parse(page):
    text = "".join(blocks(page, "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ |.*\| )?aidrx (.*)", text, re.MULTILINE):
        words = shlex.split(line, comments=True)
        command, _, _ = app.parse_args(words, exit_on_error=False, print_error=False)
        assert command.__name__ == words[0] or "--help" in words


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    readme, api = (ROOT / "README.md").read_text(), (ROOT / "docs" / "api.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [
        name for name in aidrx.__all__ if not re.search(rf"`{name}\b", api) or not getattr(aidrx, name)
    ] == []
