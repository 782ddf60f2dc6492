import shutil

import numpy as np
import pytest

from latentphys import paths
from latentphys._utils.jit import kernel
from support.library_copy import LibraryCopy

KERNEL_MODULE = """
from latentphys._utils.jit import kernel
from latentphys._utils.offset import OFFSET
from .unit import UNIT

@kernel
def f():
    return UNIT + OFFSET
"""
PRINT_RESULT_AND_CACHE_HITS = "from latentphys.spins.model import f\nprint(f(), len(f.stats.cache_hits))"


def test_kernel_is_reused_until_a_constant_in_another_file_changes(tmp_path):
    library = LibraryCopy(tmp_path)
    (library.package / "spins/model.py").write_text(KERNEL_MODULE)
    (library.package / "_utils/offset.py").write_text("OFFSET = 10")

    def call_kernel(**variables):
        return library.run_script(PRINT_RESULT_AND_CACHE_HITS, NUMBA_CACHE_DIR="", **variables).split()

    assert call_kernel() == ["11", "0"]
    assert call_kernel() == ["11", "1"]
    (library.package / "spins/unit.py").write_text("UNIT = 2")
    assert call_kernel() == ["12", "0"]
    (library.package / "_utils/offset.py").write_text("OFFSET = 20")
    assert call_kernel() == ["22", "0"]

    # Files in place of both cache directories imitate a read-only installation and home directory.
    shutil.rmtree(library.package / "spins/__pycache__")
    (library.package / "spins/__pycache__").touch()
    home = str(library.package / "paths.py")
    assert call_kernel(HOME=home, XDG_CACHE_HOME=home) == ["22", "0"]


def test_kernel_passes_its_options_to_numba():
    @kernel(error_model="numpy")
    def divide_as_numpy(x):
        return 1.0 / x

    @kernel
    def divide_as_python(x):
        return 1.0 / x

    assert divide_as_numpy(0.0) == np.inf
    with pytest.raises(ZeroDivisionError):
        divide_as_python(0.0)


def test_no_module_uses_numbas_cache_directly():
    files = [file for file in paths.PACKAGE.rglob("*.py") if "cache=True" in file.read_text()]
    assert [file.name for file in files] == ["jit.py"]
