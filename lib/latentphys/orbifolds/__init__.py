"""Heterotic orbifolds and their autoencoder, after Escalante-Notario, Portillo-Castillo and Ramos-Sánchez.

"An autoencoder for heterotic orbifolds with arbitrary geometry", J. Phys. Commun. 8 (2024) 025003.
Equation numbers in this package refer to that paper.
"""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so torch loads only when needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
