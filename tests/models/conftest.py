import pytest

import kgfit


@pytest.fixture(params=kgfit.models.MODELS)
def name(request):
    """Each built-in model's name, so that a new model is tested by existing."""
    return request.param


@pytest.fixture(scope="session")
def make(tiny):
    """Makes a compiled DistMult on `tiny`. Tests that keep to it share one compiled step."""

    def distmult(*arguments, seed=0, **options):
        model = kgfit.DistMult.from_graph(tiny, hidden_channels=8, seed=seed)
        model.compile(*arguments, **options)
        return model

    return distmult


@pytest.fixture
def model(make):
    return make()
