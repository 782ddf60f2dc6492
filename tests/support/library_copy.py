"""A copy of the library that a test may edit."""

import shutil
import sys

from latentphys import paths
from support.processes import run_command


class LibraryCopy:
    """The shared code with a minimal ``spins`` package, whose module ``unit`` defines ``UNIT = 1``."""

    def __init__(self, root):
        self.root = root
        self.package = root / "lib/latentphys"
        excluded = shutil.ignore_patterns(*paths.PAPERS.values(), "__pycache__")
        shutil.copytree(paths.PACKAGE, self.package, ignore=excluded)
        (root / "data/spins").mkdir(parents=True)
        (self.package / "spins").mkdir()
        (self.package / "spins/__init__.py").touch()
        (self.package / "spins/unit.py").write_text("UNIT = 1\n")

    def run_script(self, script, **variables):
        """Run Python code that imports this copy, and return its output."""
        variables |= {"PYTHONPATH": str(self.package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
        process = run_command(sys.executable, "-c", script, **variables)
        assert process.returncode == 0, process.stdout
        return process.stdout
