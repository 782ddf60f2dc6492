"""The manual: its links open, the API reference is current, and the how-tos work as printed."""

import inspect
import re
import runpy
import sys
from annotationlib import Format

import pytest

from latentphys._testing.public_api import collect_public_modules, list_public_names
from support.links import find_dead_links, find_markdown_links
from support.processes import ROOT, run_command

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("data/**/README.md")])
CODE_BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read_how_tos():
    """Return the code blocks of each section of docs/own-data.md that has any, by heading."""
    sections = re.split(r"^## ", (ROOT / "docs/own-data.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
    blocks = {section.splitlines()[0]: CODE_BLOCK.findall(section) for section in sections}
    return {heading: section_blocks for heading, section_blocks in blocks.items() if section_blocks}


HOW_TOS = read_how_tos()


def find_docstring_gaps(function):
    """Return what prevents a reader of ``help(function)`` from calling it."""
    docstring = inspect.getdoc(function) or ""
    gaps = [] if ">>>" in docstring else ["no example"]
    headers = re.findall(r"^(\*?\w+(?:, \w+)*)(?: :.*)?\n {4}", docstring, re.MULTILINE)
    documented_names = re.findall(r"\w+", " ".join(headers))
    for parameter in inspect.signature(function, annotation_format=Format.STRING).parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            gaps.append(f"hidden options in **{parameter.name}")
        elif parameter.name not in documented_names:
            gaps.append(f"{parameter.name} is not documented")
    return gaps


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_open_in_fresh_clone(path):
    assert find_dead_links(path, find_markdown_links(path.read_text("utf-8")), viewer="GitHub") == []


@pytest.mark.parametrize(("viewer", "dead_anchor"), [("GitHub", "A-title"), ("JupyterLab", "a-title")])
def test_dead_links_are_detected(tmp_path, viewer, dead_anchor):
    page = tmp_path / "page.md"
    page.write_text(
        "# A title\n[1](page.md#a-title) [2](page.md#A-title) [3](none.md) [4](plot.pdf) `[5](a.b)`"
    )
    (tmp_path / "plot.pdf").touch()
    dead_links = find_dead_links(page, find_markdown_links(page.read_text()), viewer)
    assert dead_links == [f"page.md#{dead_anchor}", "none.md", "plot.pdf"]


def test_public_functions_document_parameters_and_example():
    gaps = {}
    for module_name, module in collect_public_modules().items():
        for name in list_public_names(module):
            if inspect.isfunction(function := getattr(module, name)):
                gaps[f"{module_name}.{name}"] = find_docstring_gaps(function)
    assert {name: function_gaps for name, function_gaps in gaps.items() if function_gaps} == {}


def test_docstring_gaps_are_detected():
    def sample(size, seed, **options):
        """Return nothing.

        Parameters
        ----------
        size : int
            Not the seed.
        """

    assert find_docstring_gaps(sample) == [
        "no example",
        "seed is not documented",
        "hidden options in **options",
    ]


def test_api_reference_is_current():
    pages = runpy.run_path(ROOT / "docs/generate_api.py")["generate_pages"]()
    stale_pages = [path.name for path in pages if not path.exists() or path.read_text("utf-8") != pages[path]]
    assert stale_pages == [], "run: python docs/generate_api.py"


def test_every_paper_has_how_to():
    code = " ".join(block for blocks in HOW_TOS.values() for _, block in blocks)
    for paper in ("orbifolds", "spins", "neutrinos"):
        assert f"{paper}." in code


@pytest.mark.slow
@pytest.mark.parametrize("heading", HOW_TOS)
def test_how_to_runs_in_empty_directory(heading, tmp_path):
    """The Python blocks share one interpreter, as for a reader, and the bash blocks run between them."""
    script = ["import subprocess"]
    for language, code in HOW_TOS[heading]:
        script.append(
            code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        )
    script_path = tmp_path / "how_to.py"
    script_path.write_text("\n".join(script), "utf-8")
    directory = tmp_path / "my project"
    directory.mkdir()
    variables = {"LATENTPHYS_OUT": "", "LATENTPHYS_CACHE": "", "MPLBACKEND": "agg"}
    result = run_command(sys.executable, script_path, cwd=directory, **variables)
    assert result.returncode == 0, result.stdout
