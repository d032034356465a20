"""Lets a docstring link to `Model` or `load` by that name alone, from any module."""

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode


def _resolve(
    sphinx: Sphinx, env: BuildEnvironment, link: pending_xref, text: nodes.Element
) -> nodes.reference | None:
    if link.get("refdomain") != "py":
        return None
    objects = env.domains.python_domain.objects
    matches = [name for name in objects if name.endswith(f".{link['reftarget']}")]
    if not matches:
        return None
    target = objects[min(matches, key=len)]  # `load` is paratope.load, and not Tracker.load.
    return make_refnode(sphinx.builder, link["refdoc"], target.docname, target.node_id, text)


def setup(sphinx: Sphinx) -> None:
    sphinx.connect("missing-reference", _resolve)
