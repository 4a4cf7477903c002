"""The examples and links of the manual.

A page's Python blocks run in order, as the cells of a notebook in an empty folder, and so do the
`jupyflow` lines of its shell blocks. A block that starts with `NOT_RUN` is only compiled.
"""

import json
import os
import re
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from jupyter_client.manager import start_new_kernel

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN = "# Not run by the tests: "
PARSERS = {"json": json.loads, "toml": tomllib.loads}


def blocks(page):
    """Give the line, the language and the text of each fenced block."""
    text = page.read_text("utf-8")
    for found in re.finditer(r"^( *)```(\S*)\n(.*?)^\1```$", text, re.S | re.M):
        indent, language, body = found.groups()
        yield text.count("\n", 0, found.start()) + 1, language, re.sub(f"(?m)^{indent}", "", body)


@pytest.fixture(scope="module")
def complaints_about():
    """Runs a cell in the one kernel of all pages, and gives its errors and warnings."""
    manager, client = start_new_kernel()

    def run(code):
        messages = []
        client.execute_interactive(code, timeout=300, output_hook=messages.append)
        contents = [message["content"] for message in messages]
        warnings = [content["text"] for content in contents if content.get("name") == "stderr"]
        return "\n".join(warnings + [line for c in contents for line in c.get("traceback", [])])

    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def shell_complaints(line, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = os.environ | {"PATH": path}
    done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    return f"{line}\nended with {done.returncode}: {done.stderr}" if done.returncode else ""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(blocks(page))], ids=lambda p: p.stem
)
def test_the_examples_of_a_page_run_in_order(page, complaints_about, tmp_path):
    own = {name: value for name, value in os.environ.items() if name.startswith("JUPYFLOW_")}
    start = f"import os; os.chdir({str(tmp_path)!r}); os.environ.update({own})\n%reset -f"
    assert not complaints_about(start)
    for line, language, text in blocks(page):
        place, complaints = f"{page.name}:{line}", ""
        if language in PARSERS:
            PARSERS[language](text)
        elif text.startswith(NOT_RUN):
            if language == "python":
                compile(TransformerManager().transform_cell(text), place, "exec")
        elif re.search(r"\blsl_(in|out)let\b", text):
            complaints = f"this would search the network, so start it with {NOT_RUN!r}"
        elif language == "python":
            complaints = complaints_about(text)
        elif language == "sh":
            commands = re.findall(r"^jupyflow .*", text.replace("\\\n", ""), re.M)
            complaints = "".join(shell_complaints(command, tmp_path) for command in commands)
        elif language not in ("", "text") and not language.startswith("{"):
            complaints = f"no test knows what to do with {language!r}"
        if complaints:
            pytest.fail(f"{place}\n{complaints}", pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
