"""The docs keep step with the product."""

import ast
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import click
import pytest

from herdgate.cli import herdgate
from herdgate.config import Config
from herdgate.files.config_file import load_config

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


@each_page
def test_commands_and_their_options_exist(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|[ /])herdgate ([a-z][^|>&;\n]*)", lines, re.MULTILINE):
        words, command = shlex.split(line, comments=True), herdgate
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        context = click.Context(command)
        given, left, _ = command.make_parser(context).parse_args(words)
        assert not left, line
        assert all(given.get(param.name) for param in command.params if param.required), line
    targets = re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
    assert set(re.findall(r"^make ([\w-]+)", lines, re.MULTILINE)) <= set(targets)


@pytest.mark.parametrize(
    "example",
    [block for page in PAGES for block in blocks(page, "sh") if block.startswith("herdgate simulate")],
)
def test_examples_that_make_their_own_data_run(example, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = ["bash", "-e", "-o", "pipefail", "-c", example]
    done = subprocess.run(shell, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                anchor
            )


@each_page
def test_configuration_examples_load(page, tmp_path):
    for block in blocks(page, "toml"):
        if tomllib.loads(block).keys() & set(Config.__struct_fields__) - {"timezone", "activity"}:
            (tmp_path / "example.toml").write_text(block)
            assert isinstance(load_config(tmp_path / "example.toml"), Config)


@each_page
def test_python_examples_import_what_exists(page):
    for block in blocks(page, "python"):
        imports = [node for node in ast.parse(block).body if isinstance(node, ast.ImportFrom)]
        for node in imports:
            missing = [each.name for each in node.names if not hasattr(import_module(node.module), each.name)]
            assert not missing, node.module
