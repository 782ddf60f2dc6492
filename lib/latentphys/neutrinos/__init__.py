"""Neutrino mass textures and flavour models.

The package follows A. Aranda, R. Ramos and A. J. Stuart, "Rolling Down the Leptonic BSM Landscape Using
Machine Learning Techniques", arXiv:2606.04571. Equation, figure and section numbers refer to that paper.

Masses are in eV and angles in degrees. A mass matrix has the columns e, μ, τ, and M†M = U m² U†, where U is
the PMNS matrix. Only `optimise`, `Runs`, `Schedule` and `losses` import PyTorch.
"""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so torch loads only when needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
