"""Select notebooks by number, name, paper or path, and read the profiles beside them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from latentphys import paths
from latentphys._utils.validation import suggest_choice

PROFILES = ("smoke", "laptop", "paper")
PROFILES_FILE_NAME = "profiles.yml"
SCORECARD = "90_scorecard"


def read_profiles(directory: Path) -> dict[str, Any]:
    """Return the content of profiles.yml in `directory`: notebook -> profile -> parameter -> value.

    Every scalar stays a string, so that a parameter's annotation alone determines its type.
    """
    path = directory / PROFILES_FILE_NAME
    if not path.exists():
        return {}
    return yaml.load(path.read_text("utf-8"), yaml.BaseLoader) or {}


def list_project_notebooks() -> list[Path]:
    """Return the notebooks that notebooks/profiles.yml lists, which excludes a user's own."""
    directory = paths.ROOT / "notebooks"
    return [directory / f"{name}.ipynb" for name in sorted(read_profiles(directory))]


def select_notebooks(names: Iterable[str]) -> list[Path]:
    """Return the named notebooks in order of file name, or all of the project's if there are no `names`.

    Each name is a number (20), a name (ising_vae), a paper (spins, neutrino) or the path of a file.
    """
    aliases = _build_aliases()
    selected = set()
    for name in names:
        if name.endswith(".ipynb") and Path(name).is_file():
            selected.add(Path(name).resolve())
        elif name.lower() in aliases:
            selected.update(aliases[name.lower()])
        else:
            choices = sorted(alias for alias in aliases if not alias.endswith(".ipynb"))
            raise ValueError(f"no notebook {name!r}; {suggest_choice(name, choices)}")
    return sorted(selected or list_project_notebooks(), key=lambda path: path.name)


def _build_aliases() -> dict[str, list[Path]]:
    """Return the notebooks in the project's notebooks/ directory under each name that selects them."""
    project_notebooks = list_project_notebooks()
    aliases: dict[str, list[Path]] = {}
    for path in set((paths.ROOT / "notebooks").glob("*.ipynb")) - set(project_notebooks):
        for alias in (path.name, path.stem):
            aliases[alias.lower()] = [path]
    for path in project_notebooks:
        paper = paths.get_paper_name(path.stem)
        number_and_topic = path.stem.split("_", 1)
        for alias in {path.name, path.stem, *number_and_topic, paper, paper.removesuffix("s")}:
            aliases.setdefault(alias, []).append(path)
    return aliases
