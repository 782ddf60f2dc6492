"""Isolate each test and each docstring example from the checkout and from the user's settings."""

import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def isolated_environment(request, tmp_path_factory, monkeypatch):
    """Give each test its own output directory and cache, and run docstring examples in an empty directory."""
    directory = tmp_path_factory.mktemp("isolated")
    monkeypatch.setenv("LATENTPHYS_OUT", str(directory / "out"))
    monkeypatch.setenv("LATENTPHYS_CACHE", str(directory / "cache"))
    monkeypatch.delenv("LATENTPHYS_SCHEDULER", raising=False)
    monkeypatch.delenv("LATENTPHYS_DEVICE", raising=False)
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(directory)
