"""Calls that follow the manual of release 0.2.0 remain valid."""

import importlib
import inspect
import pkgutil
from annotationlib import Format, get_annotations
from inspect import Parameter
from pathlib import Path

import pytest

SNAPSHOT = Path(__file__).parent / "stored/documented_api.txt"
ENTRIES = [line for line in SNAPSHOT.read_text().splitlines() if line and not line.startswith("#")]
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def parse_signature(parameter_list):
    """Return the signature of a function whose parameter list, with its parentheses, is `parameter_list`."""
    namespace = {}
    exec(f"def function{parameter_list}: ...", namespace)
    return inspect.signature(namespace["function"])


def find_incompatibilities(documented, current):
    """Return a message for each way in which a call valid for `documented` differs under `current`."""
    parameters = documented.parameters.values()
    positional = [parameter.name for parameter in parameters if parameter.kind != Parameter.KEYWORD_ONLY]
    required = [parameter.name for parameter in parameters if parameter.default is Parameter.empty]
    try:
        current.bind(*required)
        current.bind(**dict.fromkeys(documented.parameters))
        bound = current.bind(*positional)
    except TypeError as error:
        return [str(error)]

    messages = []
    for name, documented_name in bound.arguments.items():
        if current.parameters[name].kind not in VARIADIC and name != documented_name:
            messages.append(f"{name} has the position of {documented_name}")
    for parameter in parameters:
        is_compared = parameter.default not in (Parameter.empty, ...) and parameter.name in current.parameters
        if is_compared and current.parameters[parameter.name].default != parameter.default:
            messages.append(f"the default of {parameter.name} is no longer {parameter.default!r}")
    return messages


def has_attribute(owner, name):
    """Return whether `owner` has the attribute `name`, or declares it for its instances."""
    if hasattr(owner, name):
        return True
    bases = getattr(owner, "__mro__", ())
    return any(name in get_annotations(base, format=Format.STRING) for base in bases)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.partition("(")[0])
def test_documented_name_is_compatible(entry):
    dotted_name, parenthesis, parameter_list = entry.partition("(")
    module_name, *owner_names, name = dotted_name.split(".")
    owner = importlib.import_module(f"latentphys.{module_name}")
    if owner_names:
        owner = pkgutil.resolve_name(f"{owner.__name__}:{'.'.join(owner_names)}")
    assert has_attribute(owner, name)
    if not parenthesis:
        return

    current = inspect.signature(getattr(owner, name), annotation_format=Format.STRING)
    if inspect.isclass(owner):
        current = current.replace(parameters=list(current.parameters.values())[1:])
    assert find_incompatibilities(parse_signature(parenthesis + parameter_list), current) == []


@pytest.mark.parametrize(
    ("current", "is_compatible"),
    [
        ("(table, seed=0, *, width=128)", True),
        ("(table, seed=0, split='hash', *, width=None, depth=2)", True),
        ("(table=None, seed=0, **options)", True),
        ("(rows, seed=0, *, width=128)", False),
        ("(table, split='hash', seed=0, *, width=128)", False),
        ("(table, seed=1, *, width=128)", False),
        ("(table, seed, *, width=128)", False),
        ("(table, *, seed=0, width=128)", False),
        ("(table, /, seed=0, *, width=128)", False),
        ("(table, seed=0)", False),
        ("(table, seed=0, *, width=128, depth)", False),
    ],
)
def test_comparison_detects_breaking_changes(current, is_compatible):
    documented = parse_signature("(table, seed=0, *, width=...)")
    assert (find_incompatibilities(documented, parse_signature(current)) == []) == is_compatible
