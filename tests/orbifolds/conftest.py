import json
import os
from pathlib import Path

import pytest

from latentphys import orbifolds


@pytest.fixture(scope="session")
def published():
    """Return the directory of the files of the orbifolder and of the paper's authors."""
    if not os.environ.get("ORBIFOLDER_DATA"):
        pytest.skip("ORBIFOLDER_DATA is not set")
    return Path(os.environ["ORBIFOLDER_DATA"])


@pytest.fixture(scope="session")
def geometry_files(published):
    loaded = map(orbifolds.load_geometry, sorted((published / "geometry").glob("*.txt")))
    return {geometry.name: geometry for geometry in loaded}


@pytest.fixture(scope="session")
def reference(published):
    return json.loads((published / "spectra.json").read_text())


@pytest.fixture(scope="session")
def z8():
    return orbifolds.load_geometry("Z8-I_1_1")


@pytest.fixture(scope="session")
def z12():
    return orbifolds.load_geometry("Z12-I_1_1")


@pytest.fixture(scope="session")
def dataset():
    """Return a small table of both geometries."""
    tables = [
        orbifolds.features(orbifolds.draw_models(g, 400), g, sectors) for g, sectors in orbifolds.choose()
    ]
    return orbifolds.join_features(tables)
