"""Every public function names an argument that has a wrong type or is NaN, and a truncated file.

The cases are generated. A function's docstring example supplies one valid call, in which each argument is
replaced in turn by each of PROBES. An argument that is searched for as a file also receives truncated files.
"""

import annotationlib
import contextlib
import doctest
import functools
import gzip
import inspect
import io
import itertools
import lzma
import math
import re
import sys
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.io

from latentphys import paths
from latentphys._testing.public_api import collect_public_modules, list_public_names
from latentphys._utils.validation import check_integer

STRING_PROBE = "wrong_value"
# No argument accepts these, unless it is annotated as `object`.
INVALID_PROBES = {"object": object(), "NaN": math.nan}
# Some arguments accept values of these types. The others must refuse them as clearly.
PROBES = INVALID_PROBES | {
    "None": None,
    "string": STRING_PROBE,
    "dict": {STRING_PROBE: object()},
    "list": [object()],
    "array": np.full((2, 3), np.nan),
}
# The cases that need no error from the library, with the reason.
EXEMPT_CASES = {
    "claims.format_measurement(value=NaN)": "a claim that is not testable has no value",
    "claims.format_measurement(error=NaN)": "an unknown error is omitted, as documented",
    "paths.find(name=truncated)": "it does not read the file",
    "parallel.run(tasks=array)": "its rows are valid tasks, and the error is the user's function's",
}


class PublicCallable(NamedTuple):
    name: str
    owner: object  # the module or class of which it is an attribute
    attribute: str
    examples: list


class ExampleFinished(BaseException):
    """Ends a docstring example after its call has been probed."""


def parse_examples(member):
    return doctest.DocTestParser().get_examples(inspect.getdoc(member) or "")


def is_called_in(examples, name):
    return any(re.search(rf"\b{name}\(", example.source) for example in examples)


def collect_class_callables(module_name, module, name):
    """Yield the constructor, if its example calls it, and the methods that an example calls."""
    cls = getattr(module, name)
    class_examples = parse_examples(cls)
    if is_called_in(class_examples, name):  # result types are constructed only by the library
        yield PublicCallable(f"{module_name}.{name}", cls, "__init__", class_examples)
    for method_name, method in vars(cls).items():
        if inspect.isfunction(method) and not method_name.startswith("_"):
            examples = parse_examples(method) or class_examples
            if is_called_in(examples, method_name):
                yield PublicCallable(f"{module_name}.{name}.{method_name}", cls, method_name, examples)


def collect_public_callables():
    for full_name, module in collect_public_modules().items():
        module_name = full_name.removeprefix("latentphys.")
        for name in list_public_names(module):
            member = getattr(module, name)
            if inspect.isclass(member):
                yield from collect_class_callables(module_name, module, name)
            elif inspect.isfunction(member):
                yield PublicCallable(f"{module_name}.{name}", module, name, parse_examples(member))


def get_signature(function):
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


def list_parameters(function):
    parameters = get_signature(function).parameters.values()
    return [p for p in parameters if p.name != "self" and p.kind is not p.VAR_KEYWORD]


def call_with_probe(function, valid_call, parameter, probe):
    """Call `function` with one argument replaced, and return the exception that it raises, if any."""
    call = inspect.BoundArguments(valid_call.signature, dict(valid_call.arguments))
    call.arguments[parameter.name] = (probe,) if parameter.kind is parameter.VAR_POSITIONAL else probe
    initial_files = set(Path().iterdir())
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*call.args, **call.kwargs)
            if isinstance(result, contextlib.ContextDecorator):  # it validates only when it is entered
                with result:
                    pass
    except Exception as error:
        return error
    finally:
        plt.close("all")
        for file in set(Path().iterdir()) - initial_files:  # or the next call would refuse to overwrite it
            if file.is_file():
                file.unlink()
    return None


def find_defects(name, function, args, kwargs):
    """Return a line for each probe that is silently accepted, or refused without naming the argument."""
    valid_call = get_signature(function).bind(*args, **kwargs)
    valid_call.apply_defaults()
    defects = []
    for parameter, (probe_name, probe) in itertools.product(list_parameters(function), PROBES.items()):
        case = f"{name}({parameter.name}={probe_name})"
        if probe is parameter.default or case in EXEMPT_CASES:
            continue
        error = call_with_probe(function, valid_call, parameter, probe)
        if error is None:
            if probe_name in INVALID_PROBES and parameter.annotation != "object":
                defects.append(f"{case} is accepted")
        elif not is_clear_error(error, parameter.name, probe_name):
            defects.append(f"{case} raises {describe_error(error)}")
        elif isinstance(error, FileNotFoundError) and probe_name == "string":
            defects += find_truncation_defects(name, function, valid_call, parameter)
    return defects


def find_truncation_defects(name, function, valid_call, parameter):
    """Return a line for each truncated file that gives no ValueError with the file's name."""
    if f"{name}({parameter.name}=truncated)" in EXEMPT_CASES:
        return []
    defects = []
    for file_name, content in create_binary_files().items():
        Path(file_name).write_bytes(content[: len(content) // 2])
        error = call_with_probe(function, valid_call, parameter, file_name)
        if not (isinstance(error, ValueError) and file_name in str(error)):
            defects.append(f"{name}({parameter.name}={file_name}) raises {describe_error(error)}")
    return defects


@functools.cache
def create_binary_files():
    """Return the content of a file of each binary format, by name."""
    values = np.random.default_rng(0).choice([-1, 1], (200, 16))
    buffers = {suffix: io.BytesIO() for suffix in ("txt", "npy", "npz", "h5", "mat")}
    np.savetxt(buffers["txt"], values, "%d")
    np.save(buffers["npy"], values)
    np.savez(buffers["npz"], configurations=values)
    scipy.io.savemat(buffers["mat"], {"configurations": values})
    with h5py.File(buffers["h5"], "w") as file:
        file["configurations"] = values
    text = buffers.pop("txt").getvalue()
    contents = {f"truncated.{suffix}": buffer.getvalue() for suffix, buffer in buffers.items()}
    return contents | {"truncated.txt.gz": gzip.compress(text), "truncated.txt.xz": lzma.compress(text)}


def describe_error(error):
    return "nothing" if error is None else f"{type(error).__name__}: {str(error)[:100]!r}"


def is_clear_error(error, parameter_name, probe_name):
    """Return whether `error` was raised by the library on purpose, and names the argument or its string."""
    if not isinstance(error, ValueError | TypeError | FileNotFoundError):
        return False
    if isinstance(error, FileNotFoundError):
        return STRING_PROBE in str(error)
    origin = traceback.extract_tb(error.__traceback__)[-1]
    if not (Path(origin.filename).is_relative_to(paths.PACKAGE) and origin.line.startswith("raise")):
        return False
    names_value = probe_name in ("string", "dict") and STRING_PROBE in str(error)
    return names_value or bool(re.search(rf"\b{parameter_name}\b", str(error), re.IGNORECASE))


CALLABLES = [
    public
    for public in collect_public_callables()
    if list_parameters(getattr(public.owner, public.attribute))
]


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("public", CALLABLES, ids=lambda public: public.name)
def test_invalid_argument_is_named(public, monkeypatch):
    function = getattr(public.owner, public.attribute)

    def probe_call(*args, **kwargs):
        monkeypatch.setattr(public.owner, public.attribute, function)
        raise ExampleFinished(find_defects(public.name, function, args, kwargs))

    monkeypatch.setattr(public.owner, public.attribute, probe_call)
    defining_module = sys.modules[function.__module__]
    namespace = vars(defining_module) | {"__name__": "__main__"}  # as doctest provides it
    if namespace.get(public.attribute) is function:
        namespace[public.attribute] = probe_call
    with pytest.raises(ExampleFinished) as finished:  # otherwise the docstring has no example of a call
        for example in public.examples:
            if example.exc_msg is None:
                exec(example.source, namespace)
    (defects,) = finished.value.args
    assert not defects, "\n".join(defects)


def test_sweep_finds_leaked_errors_and_ignored_arguments():
    def scale(checked: int, unchecked: float, ignored: bool, path: str = ""):
        if isinstance(path, str) and path:
            gzip.decompress(Path(path).read_bytes())
        return check_integer("checked", checked) + math.floor(unchecked)

    defects = "\n".join(find_defects("scale", scale, (1, 2.0, True), {}))
    assert "scale(path=truncated.txt.gz) raises EOFError" in defects
    assert "scale(checked=" not in defects
    assert "scale(unchecked=None) raises TypeError" in defects
    assert "scale(unchecked=NaN) raises ValueError" in defects
    assert "scale(ignored=object) is accepted" in defects
