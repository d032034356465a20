"""Every example of the README and of docs/ runs, and prints what its page shows.

A `python` block is only run. A `pycon` block is a doctest. In a `console` block, what stands under
a `$ paratope` or `$ cat` line must be its output. `...` stands for any text, such as that which
depends on the clock or on how a processor rounds.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from doc_examples import failures_in, is_shown

from paratope.wording import COMPILING

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:paratope|cat) (?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def output_of(command):
    """Both streams, in the order in which a terminal shows them."""
    done = subprocess.run(
        command,
        shell=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"},
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout.replace(f"{COMPILING}\n", "")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    scope, failures = {"__name__": "__main__"}, []
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), scope)
        elif language == "pycon":
            failures += failures_in(code, page.name, scope)
        else:
            for command, shown in COMMAND.findall(code):
                printed = output_of(command)
                if shown and not is_shown(shown, printed):
                    failures.append(f"$ {command}\nExpected:\n{shown}Got:\n{printed}")
    assert not failures, "\n".join(failures)


def test_a_page_that_shows_other_output_fails():
    assert failures_in(">>> 1 + 1\n3\n", "page", {})
    assert not failures_in(">>> 1 + 1\n2\n", "page", {})
    assert not is_shown("c = 0.6160\n...\n", "c = 0.6161\nmore\n")
    assert is_shown("c = 0.6160\n...\n", "c = 0.6160\nmore\n")
    assert not is_shown("333.8067790001383\n", "333.9067790001383\n")
    assert is_shown("333.8067790001383\n", "333.8067790001379\n")


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[)#]", text_of(page))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
