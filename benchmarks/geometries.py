"""Orbifold geometries and fields. Their only peer, the C++ orbifolder, is not on PyPI."""

from harness import Case
from latentphys import orbifolds
from latentphys.orbifolds._geometry.space_groups import build_geometry

NAMES = ("Z3_1_1", "Z12-I_1_1", "Z6xZ6_1_1")


def prepare_geometry(name):
    return lambda: build_geometry.__wrapped__(name)  # bypasses the cache


def prepare_fields(name):
    model = orbifolds.draw_models(orbifolds.load_geometry(name), 1)
    return lambda: orbifolds.fields(model, name)


CASES = [
    Case("A geometry from its space group", NAMES, prepare_geometry),
    Case("Fields of one model", NAMES, prepare_fields),
]
