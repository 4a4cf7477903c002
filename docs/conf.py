"""Sphinx's settings. The site's root is the checkout's, so a link works here as in a repository."""

import importlib
import shutil
from pathlib import Path

import jupyflow

ROOT = Path(__file__).resolve().parents[1]
CONTENTS = {
    "Start": ["docs/concepts", "docs/from-jipipe", "docs/designer"],
    "Tutorials": sorted(f"notebooks/{path.stem}" for path in ROOT.glob("notebooks/*.ipynb")),
    "Workflows": [
        f"docs/{page}"
        for page in ("building", "matching", "files", "running", "results", "cache", "streams")
    ]
    + ["docs/recordings"],
    "Places to work": [
        f"docs/{page}"
        for page in ("notebooks", "editor", "inspecting", "workflow-files", "shell", "clusters")
    ],
    "Nodes": ["docs/nodes", "docs/images", "docs/tables", "docs/eeg", "docs/reference"],
    "Project": [
        "docs/performance",
        "docs/testing",
        "docs/architecture",
        "CONTRIBUTING",
        "CHANGELOG",
    ],
}

project = "jupyflow"
release = jupyflow.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build", "labextension"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run the tutorials
suppress_warnings = ["misc.highlighting_failure"]  # IPython's `!` lines, which still show
smartquotes = False
default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"jupyflow {release}"
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # fits 100 columns
html_show_copyright = html_copy_source = html_use_index = html_domain_indices = False


def add_contents(app, name, source):
    if name == root_doc:
        for caption, pages in CONTENTS.items():
            lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
            source[0] += "\n" + "\n".join(lines) + "\n"


def add_node_libraries(app, name, source):
    """End the reference with each library's nodes, and whatever else it exports."""
    if name != "docs/reference":
        return
    libraries = {}
    for entry in jupyflow.palette():
        if entry.origin == "library" and entry.module.startswith("jupyflow.nodes."):
            libraries.setdefault(entry.module, set()).add(entry.name)
    for module, nodes in libraries.items():
        names = sorted(nodes.union(getattr(importlib.import_module(module), "__all__", ())))
        lines = [f"## `{module}`", "```{eval-rst}", f".. automodule:: {module}"]
        source[0] += "\n".join(["", *lines, f"   :members: {', '.join(names)}", "```", ""])


def without_fixtures(app, what, name, documented, options, lines):
    """Show a plain folder where a doctest asks pytest for one."""
    lines[:] = [line.replace('getfixture("tmp_path")', 'Path("folder")') for line in lines]


def add_start_page(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("source-read", add_node_libraries)
    app.connect("autodoc-process-docstring", without_fixtures)
    app.connect("build-finished", add_start_page)
