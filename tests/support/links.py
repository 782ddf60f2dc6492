"""Relative links in Markdown, and whether they open in a fresh clone."""

import re
from urllib.parse import unquote

from support.processes import ROOT

_CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_CODE_SPAN = re.compile(r"(`+).+?\1")


def find_markdown_links(text):
    """Return the targets of the relative links and images in `text`."""
    prose = _CODE_SPAN.sub("code", _CODE_BLOCK.sub("", text))
    return [unquote(target) for target in re.findall(r"\]\(([^)\s:]*[.#/][^)\s:]*)\)", prose)]


def list_anchors(path, viewer):
    """Return the anchors of a Markdown file's headings. JupyterLab keeps case and punctuation."""
    headings = re.findall(r"^#+ (.*)$", _CODE_BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
    headings = [re.sub(r"\]\(.*?\)|[`*\[]", "", heading) for heading in headings]
    if viewer == "GitHub":
        headings = [re.sub(r"[^\w\- ]", "", heading.lower()) for heading in headings]
    return {heading.replace(" ", "-") for heading in headings}


def find_dead_links(source, links, viewer):
    """Return those `links` of `source` whose file is missing, is not committed or lacks the anchor."""
    dead_links = []
    for link in links:
        file_name, _, anchor = link.partition("#")
        target = (source.parent / file_name).resolve() if file_name else source
        is_ignored = target.is_relative_to(ROOT / "runs") or target.suffix == ".pdf"
        has_anchor = bool(anchor) and target.suffix == ".md"
        if is_ignored or not target.exists() or (has_anchor and anchor not in list_anchors(target, viewer)):
            dead_links.append(link)
    return dead_links
