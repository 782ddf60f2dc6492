"""Check parameter values against a notebook's annotations, without running it, and inject them."""

import ast
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from latentphys._cli.notebooks import PROFILES_FILE_NAME, read_profiles
from latentphys._utils.validation import suggest_choice

PARAMETERS_TAG = "parameters"
INJECTED_TAG = "injected-parameters"  # the tag that papermill gives to the cell that it inserts

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_NULLS = ("none", "null")

type Parameters = dict[str, Any]


def read_annotations(path: Path) -> dict[str, ast.expr]:
    """Return the type annotation of each name in the notebook's parameters cell."""
    try:
        cells = nbformat.read(path, as_version=4).cells
        source = "\n".join(cell.source for cell in cells if _has_tag(cell, PARAMETERS_TAG))
        statements = ast.parse(source).body
    except (ValueError, AttributeError, SyntaxError, nbformat.ValidationError) as error:
        raise ValueError(f"cannot read the parameters of {path}: {error}") from error
    assignments = [statement for statement in statements if isinstance(statement, ast.AnnAssign)]
    return {ast.unparse(assignment.target): assignment.annotation for assignment in assignments}


def resolve_parameters(
    notebooks: Sequence[Path], profile: str, overrides: Mapping[str, str]
) -> dict[Path, Parameters]:
    """Return each notebook's typed values: those of its `profile`, then the `overrides` that it declares."""
    annotations = {path: read_annotations(path) for path in notebooks}
    declared_names = sorted({name for names in annotations.values() for name in names})
    for name in overrides:
        if name not in declared_names:
            suggestion = suggest_choice(name, declared_names)
            raise ValueError(f"no selected notebook has a parameter {name!r}; {suggestion}")

    parameters = {}
    for path in notebooks:
        profiles = read_profiles(path.parent).get(path.stem) or {}
        raw_values = profiles.get(profile) or {}
        raw_values |= {name: value for name, value in overrides.items() if name in annotations[path]}
        parameters[path] = _convert_parameters(path, raw_values, annotations[path])
    return parameters


def format_assignments(parameters: Parameters) -> str:
    """Return Python source that assigns `parameters` as literals, so that no string is evaluated."""
    return "\n".join(f"{name} = {value!r}" for name, value in parameters.items())


def inject_parameters(notebook: NotebookNode, parameters: Parameters) -> None:
    """Assign `parameters` after the parameters cell, and after any that an earlier run injected."""
    source = format_assignments(parameters)
    last_index = max(
        index
        for index, cell in enumerate(notebook.cells)
        if _has_tag(cell, PARAMETERS_TAG) or _has_tag(cell, INJECTED_TAG)
    )
    if _has_tag(notebook.cells[last_index], INJECTED_TAG):
        notebook.cells[last_index].source += f"\n{source}"
    else:
        cell = nbformat.v4.new_code_cell(source, id=INJECTED_TAG, metadata={"tags": [INJECTED_TAG]})
        notebook.cells.insert(last_index + 1, cell)


def _has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def _convert_parameters(
    path: Path, raw_values: Mapping[str, object], annotations: Mapping[str, ast.expr]
) -> Parameters:
    parameters = {}
    for name, value in raw_values.items():
        if name not in annotations:
            location = path.with_name(PROFILES_FILE_NAME)
            suggestion = suggest_choice(name, annotations)
            raise ValueError(f"{location}: {path.stem} has no parameter {name!r}; {suggestion}")
        try:
            parameters[name] = _convert_value(value, annotations[name])
        except ValueError, yaml.YAMLError:
            expected_type = ast.unparse(annotations[name])
            raise ValueError(f"{path.stem}: {name} must be {expected_type}, not {value!r}") from None
    return parameters


def _convert_value(value: object, annotation: ast.expr) -> Any:
    """Convert a string, or nested lists and dictionaries of strings, to the annotated type."""
    match annotation:
        case ast.BinOp(left=left, right=right):
            first, second = sorted([left, right], key=_rank_union_member)
            with suppress(ValueError):
                return _convert_value(value, first)
            return _convert_value(value, second)
        case ast.Subscript(value=container, slice=arguments):
            item_types = arguments.elts if isinstance(arguments, ast.Tuple) else [arguments]
            return _convert_container(value, ast.unparse(container), item_types)
        case _ if isinstance(value, str):
            return _convert_scalar(value, ast.unparse(annotation))
    raise ValueError(value)


def _rank_union_member(annotation: ast.expr) -> int:
    """Order the members of a union: None is tried first, and str, which accepts any string, last."""
    return {"None": 0, "str": 2}.get(ast.unparse(annotation), 1)


def _convert_container(value: object, container: str, item_types: list[ast.expr]) -> Any:
    if isinstance(value, str):
        value = _parse_container(value, item_types[0])
    if container == "dict" and isinstance(value, dict):
        key_type, value_type = item_types
        return {_convert_value(key, key_type): _convert_value(value[key], value_type) for key in value}
    if container in ("list", "tuple") and isinstance(value, list):
        if container == "list" or ast.unparse(item_types[-1]) == "...":
            item_types = item_types[:1] * len(value)
        items = list(map(_convert_value, value, item_types, strict=True))
        return items if container == "list" else tuple(items)
    raise ValueError(value)


def _parse_container(text: str, item_type: ast.expr) -> object:
    """Parse YAML's flow syntax. Without brackets, `text` is one string or comma-separated numbers."""
    if text.lstrip().startswith(("[", "{")):
        return yaml.load(text, yaml.BaseLoader)
    return [text] if ast.unparse(item_type) == "str" else text.split(",")


def _convert_scalar(text: str, type_name: str) -> object:
    keyword = text.strip().lower()
    match type_name:
        case "str":
            return text
        case "bool" if keyword in _BOOLEANS:
            return _BOOLEANS[keyword]
        case "None" if keyword in _NULLS:
            return None
        case "float" if math.isfinite(float(text)):
            return float(text)
        case "int" if float(text).is_integer():
            with suppress(ValueError):
                return int(text)  # exact beyond 2**53, unlike the float that parses 1e5
            return int(float(text))
    raise ValueError(text)
