"""The README, the manual, the examples and the docstrings run as they are written.

Of a page, the `python` blocks and the `kgfit` lines of the `bash` blocks run in order, in one
process and one empty folder. Blocks marked `py` or `sh` do not run.
"""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The server never ends. `inference/test_loading.py` runs it.
EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.name != "serve.py"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def short(path):
    return path.relative_to(ROOT).as_posix()


def run(folder, *arguments, data=None):
    """Runs Python in `folder`. Datasets come from `data`, so that nothing is downloaded."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "KGFIT_OFFLINE_DIR": str(data or folder),
    }
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr[-3000:]
    return result.stdout


def program_of(page):
    """The page as Python, with each line where the page has it."""
    text, lines = page.read_text("utf-8"), []
    for block in BLOCK.finditer(text):
        lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines))
        if block[1] == "python":
            lines += block[2].splitlines()
        elif block[1] == "bash":
            lines += map(as_python, block[2].replace("\\\n", " ").splitlines())
    return "\n".join(lines)


def as_python(line):
    if not line.startswith("kgfit "):
        return ""
    script = f'kgfit() {{ "$0" -m kgfit "$@"; }}; {line}'
    return f"__import__('subprocess').check_call({['bash', '-c', script, sys.executable]!r})"


@pytest.mark.parametrize("page", [page for page in PAGES if program_of(page).strip()], ids=short)
def test_a_page_runs(page, tmp_path):
    program, folder = tmp_path / f"{page.stem}_page.py", tmp_path / "folder"
    program.write_text(program_of(page), "utf-8")
    folder.mkdir()
    run(folder, program)


@pytest.mark.parametrize("page", PAGES, ids=short)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=short)
def test_an_example_runs(example, tmp_path, request):
    if example.name == "rgcn_link_prediction.py":
        data = request.getfixturevalue("shared") / "data"
        assert run(tmp_path, example, "--steps", "1", "--channels", "10", data=data)
    elif example.name == "tune.py":
        assert run(tmp_path, example, "--epochs", "3")
    else:
        assert run(tmp_path, example)


@pytest.mark.parametrize(
    "source",
    [path for path in sorted((ROOT / "kgfit").rglob("*.py")) if ">>> " in path.read_text("utf-8")],
    ids=short,
)
def test_the_examples_in_docstrings_hold(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = short(source).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed
