"""Reduce a function and its arguments to plain data that changes whenever the result could change."""

import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import os
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from latentphys import paths
from latentphys._utils import digests
from latentphys._utils.serialisation import encode_value, hash_encoded, is_named_tuple

# Code of these packages is identified by its name, since the cache key includes their versions.
NUMERICAL_PACKAGES = frozenset({"numba", "numpy", "pandas", "scipy", "sklearn", "torch"})
# The parts of the standard library whose results depend on neither the clock nor the environment.
PURE_STANDARD_MODULES = frozenset(
    {"builtins", "cmath", "collections", "fractions", "functools", "itertools", "math", "operator"}
    | {"_functools", "_operator"}
)
VERSIONED_PACKAGES = NUMERICAL_PACKAGES | PURE_STANDARD_MODULES
# Built-in functions that reach values which the bytecode does not name.
DYNAMIC_BUILTINS = frozenset({"__import__", "eval", "exec", "globals", "input"})
# Opcodes may change between versions of Python. Looking them up here makes a renamed one fail on import.
GLOBAL_READ_OPCODES = frozenset(
    dis.opmap[name] for name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
)
UNTRACEABLE_OPCODES = frozenset(dis.opmap[name] for name in ("IMPORT_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"))


class UncacheableError(Exception):
    """A result may depend on something that is not in its key. The message completes "..., because"."""


class Fingerprinter:
    """Computes the fingerprint of one call, and remembers which files that fingerprint covers."""

    def __init__(self) -> None:
        self._covered_files: set[str] = set()
        self._covered_directories: list[Path] = []
        self._ancestor_ids: list[int] = []
        self._package_digests: dict[str, list[str | None]] = {}

    def fingerprint_value(self, value: object) -> Any:
        """Return nested plain data that identifies `value`, or raise UncacheableError."""
        if id(value) in self._ancestor_ids:  # a recursive function or container
            return "ancestor", self._ancestor_ids.index(id(value))
        self._ancestor_ids.append(id(value))
        try:
            if isinstance(value, ModuleType):
                return self._fingerprint_module(value.__name__)
            if callable(value) and not _is_dataclass_instance(value):
                return self._fingerprint_callable(value)
            return self._fingerprint_container(value)
        finally:
            self._ancestor_ids.pop()

    def is_covered(self, path: str) -> bool:
        """Return whether the content, or the absence, of the file `path` is part of the fingerprint."""
        if path in self._covered_files:
            return True
        resolved = Path(path).resolve()
        if any(resolved.is_relative_to(directory) for directory in self._covered_directories):
            return True
        return str(resolved) in self._covered_files

    def _fingerprint_container(self, value: Any) -> Any:
        cls = type(value)
        if cls in (list, tuple):
            return cls.__name__, [self.fingerprint_value(item) for item in value]
        if cls in (set, frozenset):
            return cls.__name__, sorted(repr(self.fingerprint_value(item)) for item in value)
        if cls is dict:  # string keys are usually the names of arguments, not of files
            keys = [key if type(key) is str else self.fingerprint_value(key) for key in value]
            return "dict", keys, self.fingerprint_value(list(value.values()))
        if isinstance(value, enum.Enum):
            return "enum", self.fingerprint_value(cls), value.name
        if is_named_tuple(cls):
            return "named tuple", self.fingerprint_value([cls, *value])
        if _is_dataclass_instance(value):
            fields = [getattr(value, field.name) for field in dataclasses.fields(value) if field.init]
            return "dataclass", self.fingerprint_value(cls), self._fingerprint_fields(fields)
        return self._fingerprint_data(value)

    def _fingerprint_fields(self, fields: list[Any]) -> Any:
        """Hash a dataclass's fields as data if possible: its many labels are not the names of files."""
        try:
            return hash_encoded(encode_value(fields, exact=True))
        except TypeError:
            return self.fingerprint_value(fields)

    def _fingerprint_data(self, value: Any) -> Any:
        if type(value) is str or isinstance(value, Path | np.str_):
            if os.path.isdir(os.path.expanduser(value)):
                raise UncacheableError(f"{str(value)!r} names a directory")
            return type(value).__name__, str(value), self._hash_named_files(str(value))
        if value is None or value is ... or type(value) in (bool, int, float, bytes, range):
            return repr(value)
        if isinstance(value, np.dtype):
            return repr(value)
        if isinstance(value, slice):
            return "slice", self.fingerprint_value([value.start, value.stop, value.step])
        try:
            return hash_encoded(encode_value(_convert_torch_object(value), exact=True))
        except TypeError:
            raise UncacheableError(f"it uses a {type(value).__name__}, which cannot be hashed") from None

    def _fingerprint_callable(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return "partial", self.fingerprint_value([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return "method", self.fingerprint_value([value.__func__, value.__self__])
        if isinstance(value, FunctionType):
            return self._fingerprint_function(value)
        if isinstance(value, np.ufunc) and value.__name__.isidentifier():  # not made by np.frompyfunc
            return "ufunc", value.__name__
        if isinstance(value, type) or inspect.isbuiltin(value) or hasattr(value, "__wrapped__"):
            owner = self.fingerprint_value(getattr(value, "__self__", None))
            return self._fingerprint_module(value.__module__ or "unknown"), value.__name__, owner
        raise UncacheableError(f"it uses a {type(value).__name__}, which cannot be hashed")

    def _fingerprint_function(self, function: FunctionType) -> Any:
        """Identify a library's function by its name, and a user's by its code and the globals it reads."""
        state = [_get_closure_values(function)]
        module_name = function.__globals__.get("__name__", "")
        if module_name.partition(".")[0] in {"latentphys", *VERSIONED_PACKAGES}:
            return self._fingerprint_module(module_name), function.__qualname__, self.fingerprint_value(state)
        global_names = sorted(_find_global_names(function.__code__) & function.__globals__.keys())
        state.append([function.__globals__[name] for name in global_names])
        state.append([function.__defaults__, function.__kwdefaults__, vars(function)])
        return self._fingerprint_code(function.__code__), global_names, self.fingerprint_value(state)

    def _fingerprint_code(self, code: CodeType) -> Any:
        """Identify bytecode regardless of its file and line numbers, which change when a cell is rerun."""
        signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_varnames
        constants = [self._fingerprint_constant(constant) for constant in code.co_consts]
        return signature, code.co_code, code.co_names, code.co_exceptiontable, constants

    def _fingerprint_constant(self, constant: object) -> Any:
        if isinstance(constant, CodeType):
            return self._fingerprint_code(constant)
        if isinstance(constant, frozenset):  # its order varies between processes
            return sorted(map(repr, constant))
        if isinstance(constant, tuple):
            return [self._fingerprint_constant(item) for item in constant], "tuple"
        if isinstance(constant, str):
            return constant, self._hash_named_files(constant)
        return repr(constant)

    def _fingerprint_module(self, name: str) -> Any:
        package = name.partition(".")[0]
        if package in VERSIONED_PACKAGES:
            return name
        if package != "latentphys":
            raise UncacheableError(f"it uses a module, class or wrapped function that is not hashed ({name})")
        subpackages = digests.PAPER_PACKAGES if name == package else name.split(".")[1:2]
        return name, [self._hash_subpackage(subpackage) for subpackage in subpackages]

    def _hash_subpackage(self, subpackage: str) -> list[str | None]:
        """Return the digests of the code and the bundled data of one of latentphys's subpackages."""
        if subpackage not in self._package_digests:
            name = f"latentphys.{subpackage}"
            versions = [digests.compute_code_digest(name), digests.compute_data_digest(name)]
            if None in versions:
                raise UncacheableError("latentphys was edited after this program started; restart it")
            if subpackage in digests.PAPER_PACKAGES:
                self._covered_directories.append(paths.data(subpackage).resolve())
            self._package_digests[subpackage] = versions
        return self._package_digests[subpackage]

    def _hash_named_files(self, name: str) -> list[tuple[bool, str]]:
        """Hash every file that `paths.find` could return for `name`; mark the working directory's."""
        file_digests = []
        for index, directory in enumerate(self._search_directories):
            candidate = os.path.join(directory, os.path.expanduser(name))
            if os.path.isfile(candidate):
                with open(candidate, "rb") as file:
                    file_digests.append((index == 0, hashlib.file_digest(file, "sha256").hexdigest()))
                self._covered_files |= {os.path.abspath(candidate), os.path.realpath(candidate)}
            elif not os.path.exists(candidate):
                self._covered_files.add(os.path.abspath(candidate))
            if os.path.isabs(os.path.expanduser(name)):
                break
        return file_digests

    @functools.cached_property
    def _search_directories(self) -> list[Path]:
        return paths.get_search_directories()


def _is_dataclass_instance(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _convert_torch_object(value: object) -> object:
    """Return a tensor, a torch dtype or a device as storable data, and any other value as it is."""
    if not type(value).__module__.startswith("torch"):
        return value
    torch = sys.modules["torch"]
    if isinstance(value, torch.Tensor):
        return "tensor", str(value.device), value.requires_grad, value.numpy(force=True)
    return repr(value) if isinstance(value, torch.dtype | torch.device) else value


def _get_closure_values(function: FunctionType) -> list[Any]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise UncacheableError(f"{function.__name__} uses a variable that has no value yet") from None


def _find_global_names(code: CodeType) -> set[str]:
    """Return the global names that `code` and the code nested in it read."""
    instructions = list(dis.get_instructions(code))
    names = {instruction.argval for instruction in instructions if instruction.opcode in GLOBAL_READ_OPCODES}
    opcodes = {instruction.opcode for instruction in instructions}
    if names & DYNAMIC_BUILTINS or opcodes & UNTRACEABLE_OPCODES:
        raise UncacheableError(f"{code.co_name} imports a module, evaluates a string or assigns a global")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _find_global_names(constant)
    return names
