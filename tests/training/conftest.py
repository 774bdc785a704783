from tests.models.conftest import make, model, name

__all__ = ["make", "model", "name"]
