import errno
import os
import runpy
import warnings

import numpy as np
import pandas as pd
import pytest

from latentphys import cache, neutrinos, parallel, paths, storage
from latentphys.cache import cached, compute_key
from support.comparison import assert_identical
from support.library_copy import LibraryCopy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RECOMPUTED = "is recomputed on every call"


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "_reported_functions", set())


def draw_token(first=3, second=0):
    """Return an unseeded number, so that equal results prove that the call did not run again."""
    return np.random.default_rng().random()


def read_numbers(name):
    return np.loadtxt(name, ndmin=1).tolist(), draw_token()


def define_function(source):
    """Return the function `f` as a notebook's cell would define it."""
    namespace = {"__name__": "__main__"}
    exec(f"import numpy as np, pandas as pd\nfrom latentphys import parallel, paths\n{source}", namespace)
    return namespace["f"]


def list_entries():
    return sorted(paths.cache().glob("*"))


def test_equivalent_calls_share_one_result():
    result = cached(draw_token)()
    assert cached(draw_token)(3) == result
    assert cached(draw_token)(second=0, first=3) == result
    assert cached(draw_token)(3, 1) != result


def test_distinct_arguments_have_distinct_keys():
    zeros = np.zeros(10_000)
    values = [1, 1.0, True, "1", b"1", None, [1], (1,), {1}, {1: 1}, {1: 2}, [[1], 2], [1, [2]]]
    values += [np.sin, np.cos, range(2), range(3), slice(2), slice(3), np.float32, np.dtype("f4")]
    values += [zeros, zeros.reshape(100, 100), zeros.astype(int), zeros + (np.arange(10_000) == 5000)]
    values += [pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), pd.DataFrame({"a": [2]})]
    assert len({compute_key(draw_token, value) for value in values}) == len(values)


def test_table_keeps_its_key_through_storage():
    table = pd.DataFrame(np.arange(6).reshape(3, 2), columns=["a", "b"]).assign(c="x")
    storage.save("table", "test", table)
    assert compute_key(draw_token, storage.load("table", "test")) == compute_key(draw_token, table)


def test_key_includes_the_device(monkeypatch):
    default_key = compute_key(draw_token)
    monkeypatch.setenv("LATENTPHYS_DEVICE", "cpu")
    assert compute_key(draw_token) == default_key
    monkeypatch.setenv("LATENTPHYS_DEVICE", "cuda")
    assert compute_key(draw_token) != default_key


def test_first_call_returns_what_later_calls_load():
    function = define_function("def f(): return np.eye(3, 2).T, pd.DataFrame({'a': [1], 'b': ['x']}), None")
    first, second = cached(function)(), cached(function)()
    assert_identical(first, second)
    assert first[0].strides == second[0].strides
    first[1].loc[0, "a"] = 2
    assert first[1].a.tolist() == [2]


def test_none_is_a_cacheable_result():
    cached(define_function("def f(): pass"))()
    (entry,) = list_entries()
    inode = entry.stat().st_ino
    assert cached(define_function("def f(): pass"))() is None
    assert entry.stat().st_ino == inode


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return {}",
        "def f(x={}): return x",
        "size = {}\ndef f(): return [size for _ in 'a'][0]",
        "size = {}\ndef f(): return (lambda: size)()",
        "def g(n): return g(n - 1) if n else {}\ndef f(): return g(2)",
        "f = (lambda x: lambda: x)({})",
        "def g(): pass\ng.size = {}\ndef f(): return g.size",
        "w = np.array([{}])\ndef f(): return int(w.sum())",
        "import torch\nw = torch.tensor({})\ndef f(): return int(torch.abs(w))",
        "from functools import partial\nf = partial(lambda x: x, {})",
    ],
)
def test_edited_code_is_recomputed(source):
    assert [cached(define_function(source.format(value)))() for value in (1, 2, 1)] == [1, 2, 1]
    assert len(list_entries()) == 2


@pytest.mark.parametrize(
    "source",
    [
        "class Loss:\n size = {}\ndef f(): return Loss.size",
        "class Loss:\n @staticmethod\n def size(): return {}\ndef f(): return Loss.size()",
        "class Loss:\n @property\n def size(self): return {}\nloss = Loss()\ndef f(): return loss.size",
        "import types\nhelper = types.ModuleType('helper')\nhelper.size = {}\ndef f(): return helper.size",
        "import os\nos.environ['SIZE'] = '{}'\ndef f(): return int(os.environ.pop('SIZE'))",
        "import string\nstring.size = {}\ndef f():\n import string\n return vars(string).pop('size')",
        "size = {}\ndef f(): return globals()['size']",
        "size = {}\ndef f():\n global copy\n copy = size\n return size",
        "import numba\n@numba.njit\ndef g(): return {}\ndef f(): return g.py_func()",
        "g = np.frompyfunc(lambda x: {}, 1, 1)\ndef f(): return g(0)",
        "w = np.ma.array([1, 2], mask=np.arange(1, 3) != {})\ndef f(): return w.sum()",
        "import random\nvalues = [{}]\ndef f(): return random.choice(values)",
        "values = [{}]\ndef f(): return values.pop()",
    ],
)
def test_unhashable_dependency_or_side_effect_is_recomputed_with_one_warning(source):
    with pytest.warns(UserWarning, match=f"f {RECOMPUTED}") as caught:
        assert [cached(define_function(source.format(value)))() for value in (1, 2)] == [1, 2]
    assert len(caught) == 1
    assert not list_entries()


@pytest.mark.parametrize(
    "source",
    [
        "seed = np.random.seed\ndef f(): return np.random.random()",
        "import torch\nseed = torch.manual_seed\ndef f(): return float(torch.rand(1))",
    ],
)
def test_call_that_uses_a_global_generator_is_recomputed(source):
    function = define_function(source)
    results = []
    with pytest.warns(UserWarning, match="global random generator"):
        for seed in (1, 2, 1):
            function.__globals__["seed"](seed)
            results.append(cached(function)())
    assert results[0] == results[2] != results[1]


def test_call_that_restores_the_global_generator_is_cached():
    source = (
        "import torch\ndef f():\n with torch.random.fork_rng([]):\n  torch.manual_seed(0)\n  torch.rand(1)"
    )
    cached(define_function(source))()
    assert len(list_entries()) == 1


@pytest.mark.parametrize(
    "expression",
    [
        "np.ma.array([1.0, 2, 99], mask=[0, 0, 1])",
        "collections.Counter('aab')",
        "[collections.defaultdict(list)]",
        "np.rec.fromrecords([(1, 2)])",
        "pd.Series([1, 2], pd.date_range('2020', periods=2))",
        "{1, 2}",
        "np.sin",
    ],
)
def test_result_that_storage_would_alter_is_returned_but_not_stored(expression):
    function = define_function(f"import collections\ndef f(): return {expression}")
    with pytest.warns(UserWarning, match="cannot be stored unchanged"):
        assert repr(cached(function)()) == repr(function())
    assert not list_entries()


@pytest.mark.parametrize("name", ["run.txt", "~/run.txt", "./run.txt"])
def test_named_file_is_in_the_key(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    read = cached(lambda name: read_numbers(paths.find(name)))
    results = []
    for value in (1, 2, 1):
        (tmp_path / "run.txt").write_text(str(value))
        results.append(read(name))
    assert results[0] == results[2]
    assert [numbers for numbers, _ in results] == [[1], [2], [1]]


def test_name_is_followed_into_the_output_directory(tmp_path, monkeypatch):
    read = cached(lambda name: paths.find(name).read_text())
    for directory in (tmp_path / "first", tmp_path / "second"):
        directory.mkdir()
        (directory / "table").write_text(directory.name)
        monkeypatch.setenv("LATENTPHYS_OUT", str(directory))
        assert read("table") == directory.name
    assert len(list_entries()) == 2


def test_file_named_in_the_code_is_in_the_key():
    function = cached(define_function("def f(): return float(np.memmap('values.bin', float).sum())"))
    for value in (1.0, 2.0):
        np.array([value]).tofile("values.bin")
        assert function() == value
    assert len(list_entries()) == 2


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(
    "expression",
    [
        "np.memmap(f'{stem}_1.bin', float).sum()",  # opened for reading and writing
        "paths.find(f'{stem}_1.bin').stat().st_size / 8",  # found but not opened by Python, as for HDF5
        "len(paths.find_files(f'{stem}_*.bin'))",
        "cached(np.fromfile)(f'{stem}_1.bin').sum()",
        "parallel.run(np.fromfile, [(f'{stem}_1.bin',)] * 2)[0].sum()",
        "parallel.run(np.fromfile, [(f'{stem}_1.bin',)] * 2, threads=True)[0].sum()",
    ],
)
def test_call_that_accesses_another_file_is_recomputed(tmp_path, monkeypatch, expression, jobs):
    monkeypatch.setenv("LATENTPHYS_JOBS", jobs)
    function = define_function(f"from latentphys.cache import cached\ndef f(stem): return {expression}")
    with pytest.warns(UserWarning, match=f"f {RECOMPUTED}, because it accesses {tmp_path}") as caught:
        for count in (1, 2):
            np.ones(count).tofile("run_1.bin")
            np.ones(count).tofile(f"run_{count}.bin")
            assert cached(function)("run") == count
    assert len(caught) == 1


def test_call_that_contains_cached_calls_is_cached(tmp_path):
    def read_with_library(name):
        return cached(read_numbers)(name), cached(neutrinos.load_data)().ordering, draw_token()

    (tmp_path / "run.txt").write_text("1")
    assert cached(read_with_library)("run.txt") == cached(read_with_library)("run.txt")
    assert len(list_entries()) == 3


def test_call_that_writes_a_named_file_is_recomputed(tmp_path):
    with pytest.warns(UserWarning, match="changed during the call"):
        for _ in range(2):
            cached(lambda name: np.save(name, [1]))("result.npy")
            (tmp_path / "result.npy").unlink()


def test_call_that_survives_a_failed_task_is_recomputed():
    source = "def f():\n try: parallel.run(np.fromfile, [('a' * n,) for n in (1, 2)])\n except OSError: pass"
    with pytest.warns(UserWarning, match="parallel tasks failed"):
        cached(define_function(source))()


def test_directory_argument_is_recomputed(tmp_path):
    with pytest.warns(UserWarning, match="names a directory"):
        assert cached(draw_token)(tmp_path) != cached(draw_token)(tmp_path)


def test_directory_with_the_name_of_a_keyword_is_no_input(tmp_path):
    (tmp_path / "second").mkdir()
    assert cached(draw_token)(second={"second": 1}) == cached(draw_token)(second={"second": 1})


def test_access_is_tracked_in_a_script_that_is_being_imported(tmp_path, monkeypatch):
    (tmp_path / "run_1.txt").write_text("1")
    (tmp_path / "analysis_script.py").write_text(
        "import numpy as np\nfrom latentphys.cache import cached\n"
        "cached(lambda number: np.loadtxt(f'run_{number}.txt'))(1)"
    )
    (tmp_path / "main.py").write_text("import analysis_script")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="run_1.txt"):
        runpy.run_path("main.py")


@pytest.mark.parametrize(("jobs", "threads"), [("1", False), ("2", False), ("2", True)])
@pytest.mark.parametrize("is_under_command", [False, True])
def test_parallel_call_with_progress_is_cached(monkeypatch, tmp_path, jobs, threads, is_under_command):
    monkeypatch.setenv("LATENTPHYS_JOBS", jobs)
    monkeypatch.setenv("LATENTPHYS_PROGRESS", str(tmp_path) if is_under_command else "")
    monkeypatch.setattr("latentphys._utils.progress.UPDATE_INTERVAL_SECONDS", 1e-9)
    function = cached(lambda: parallel.run(draw_token, [(), (), ()], threads=threads))
    assert function() == function()


def test_concurrent_calls_do_not_share_their_files(tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTPHYS_JOBS", "4")
    tasks = [(f"run_{number}.txt",) for number in range(12)]
    for (name,) in tasks:
        (tmp_path / name).write_text("1\n" * 20_000)
    first_results = parallel.run(cached(read_numbers), tasks, threads=True)
    assert parallel.run(cached(read_numbers), tasks, threads=True) == first_results


def test_workers_and_caller_share_entries(monkeypatch):
    monkeypatch.setenv("LATENTPHYS_JOBS", "2")
    for shift in (1, 2):
        function = cached(define_function(f"def f(x): return x + {shift}"))
        assert parallel.run(function, [(0,), (10,)]) == [shift, 10 + shift] == [function(0), function(10)]
    assert len(list_entries()) == 4


def test_edited_library_code_or_data_changes_the_key(tmp_path):
    library = LibraryCopy(tmp_path)
    (library.package / "spins/model.py").write_text("from .unit import UNIT\ndef f(): return UNIT")
    imports = "from latentphys import cache, paths\nfrom latentphys.spins.model import f\n"
    edit = "(paths.PACKAGE / 'spins/unit.py').write_text('UNIT = 2')\n"
    output = library.run_script(f"{imports}cache.cached(f)()\n{edit}cache.cached(f)()")
    assert "edited after this program started" in output

    script = f"{imports}print(cache.cached(f)(), cache.compute_key(f))"
    outputs = [library.run_script(script)]
    for file in (library.package / "_utils/validation.py", library.root / "data/spins/table.csv"):
        with file.open("a") as stream:
            stream.write("# edited\n")
        outputs.append(library.run_script(script))
    assert [output.split()[0] for output in outputs] == ["2", "2", "2"]
    assert len(set(outputs)) == 3


@pytest.mark.parametrize("length", [0, 100, -1])
def test_truncated_entry_is_recomputed(length):
    first_result = cached(draw_token)()
    (entry,) = list_entries()
    entry.write_bytes(entry.read_bytes()[:length])
    assert first_result != cached(draw_token)() == cached(draw_token)()


def test_unwritable_cache_keeps_the_result(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # unlike a permission, this also stops the superuser
    monkeypatch.setenv("LATENTPHYS_CACHE", str(tmp_path / "file/cache"))
    with pytest.warns(UserWarning, match="cannot write to .*file/cache"):
        assert cached(lambda: 7)() == 7


def test_full_cache_keeps_the_result_and_warns_once(monkeypatch):
    def fail_to_flush(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail_to_flush)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [cached(lambda x: x + 1)(x) for x in (1, 2)] == [2, 3]
    assert ["No space left" in str(warning.message) for warning in caught] == [True]
    assert not list_entries()
