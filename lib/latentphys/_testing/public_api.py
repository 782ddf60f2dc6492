"""The public modules and names, on which the API reference and the checks of the notebooks' imports agree."""

import importlib
import inspect
from types import ModuleType

TOP_LEVEL_MODULES = (
    "orbifolds",
    "spins",
    "neutrinos",
    "report",
    "claims",
    "figures",
    "cache",
    "parallel",
    "paths",
    "storage",
)


def collect_public_modules() -> dict[str, ModuleType]:
    """Return the top-level modules and the submodules that they export, by their full names."""
    modules = {}
    for top_level_name in TOP_LEVEL_MODULES:
        module = importlib.import_module(f"latentphys.{top_level_name}")
        modules[module.__name__] = module
        for name in list_public_names(module):
            if inspect.ismodule(member := getattr(module, name)):
                modules[f"{module.__name__}.{name}"] = member
    return modules


def list_public_names(module: ModuleType) -> list[str]:
    """Return `module.__all__`, or else its own functions and classes that have no leading underscore."""
    if hasattr(module, "__all__"):
        return sorted(module.__all__)
    return sorted(
        name
        for name, member in vars(module).items()
        if not name.startswith("_") and callable(member) and member.__module__ == module.__name__
    )
