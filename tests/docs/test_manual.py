"""The manual's commands exist, those that need no hardware run, and its links lead somewhere."""

import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from common.cli import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
PROGRAMS = {name: f"{name}.cli" for name in SCRIPTS} | {"benchmarks": "tests.benchmarks.cli"}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SELF_CONTAINED = re.compile(r"(planner|sim (fly|evaluate|export)) .*examples/")


def app_of(program):
    return import_module(PROGRAMS[program]).app


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text("utf-8")) if kind == language]


def shell_lines(page):
    lines = (line for text in blocks(page, "sh") for line in text.splitlines())
    return [line.partition(" #")[0].strip() for line in lines]


def mentions(page):
    spans = re.findall(r"`([^`]+)`", BLOCK.sub("", page.read_text("utf-8")))
    for text in [*spans, *shell_lines(page)]:
        words = text.replace("python -m tests.benchmarks", "benchmarks").split()
        if len(words) > 1 and words[0] in PROGRAMS and not words[1].isupper():
            yield words


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_it_names_exists(page):
    for program, *words in mentions(page):
        chain, apps, _ = app_of(program).parse_commands(words)
        assert chain or words[0].startswith("--"), (program, words)
        options = {word.strip("[]") for word in words if word.strip("[]").startswith("--")}
        if options := options - {"--help"}:
            arguments = apps[-1].assemble_argument_collection()
            assert options <= {name for argument in arguments for name in argument.names}, words


@pytest.mark.parametrize(
    "line",
    sorted({line for page in PAGES for line in shell_lines(page) if SELF_CONTAINED.match(line)}),
)
def test_a_command_that_needs_only_the_examples_succeeds(line, tmp_path, monkeypatch):
    if "physx" in line or "--usd" in line:
        pytest.importorskip("ovphysx", reason="the physx extra is not installed")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("planner.planning.now_ns", lambda: 2**61)  # a stall must spend no budget
    program, *arguments = shlex.split(line)
    assert run(app_of(program), arguments) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(ROOT / "docs" / "python.md", "python")), {})
    assert "complete" in capsys.readouterr().out
