"""Three machine-learning physics papers, reproduced and applicable to your own data.

Import the package that you need: `latentphys.orbifolds`, `latentphys.spins` or `latentphys.neutrinos`.
"""

from latentphys._utils import digests  # noqa: F401  (records the state of the source files before they run)

__version__ = "0.3.0"
