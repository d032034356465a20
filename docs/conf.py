"""Sphinx's settings. `make docs` builds the manual, and needs no network."""

import sys
import tomllib
from pathlib import Path

_DOCS = Path(__file__).parent
sys.path.insert(0, str(_DOCS / "_extensions"))

project = "Paratope"
release = tomllib.loads((_DOCS.parent / "pyproject.toml").read_text("utf-8"))["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "command_reference", "short_names"]
myst_heading_anchors = 4  # so that a link to a section works here as it does on GitHub
smartquotes = False  # They would turn --units into a dash, and spoil the quotes of formulas.

default_role = "py:obj"  # In a docstring, `load` is a link.
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types, in words.
maximum_signature_line_length = 90
numpydoc_show_class_members = False
numpydoc_xref_param_type = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"Paratope {release}"
html_show_copyright = False
html_copy_source = False
