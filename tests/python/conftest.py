import pytest

from graph_transforms import _plugins


@pytest.fixture(autouse=True)
def own_declarations(monkeypatch):
    """A rule that one test declares would otherwise join optimize_for_inference in all the later ones."""
    monkeypatch.setattr(_plugins, "_declared", {})
