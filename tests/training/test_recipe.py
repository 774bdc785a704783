import keras
import pytest

import kgfit


@pytest.mark.parametrize(
    ("name", "loss"),
    [("transe", "margin"), ("distmult", "margin"), ("complex", "margin"), ("rotate", "bce")],
)
def test_a_margin_selects_the_classic_loss_unless_compile_names_another(name, loss):
    model = kgfit.models.MODELS[name](4, 2, 2, margin=3.0)
    model.compile()
    assert (model.recipe.loss, model.recipe.margin, model.recipe.regularizer) == (loss, 3, None)
    model.compile(loss="softmax", negatives=7, regularizer=0.5)
    recipe = model.recipe
    assert (recipe.loss, recipe.negatives, recipe.regularizer.weight) == ("softmax", 7, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "`loss` must be one of"),
        ({"negatives": 0}, "`negatives` must be"),
        ({"negatives": "some"}, "`negatives` must be"),
        ({"regularizer": -1}, "`regularizer` must be"),
        ({"optimizer": "adma"}, "Unknown optimizer 'adma'"),
        ({"optimizer": keras.optimizers.Adam}, "`optimizer` must be"),
        ({"optimizer": keras.optimizers.Adam(), "learning_rate": 0.1}, "to the optimizer"),
        ({"learning_rate": 0}, "`learning_rate` must be"),
        ({"dropout": 1}, "`dropout` must be"),
        ({"metrics": ["accuracy"]}, "Unknown option `metrics`"),
        ({"recipe": "fast"}, "`recipe` must be"),
    ],
)
def test_compile_names_a_nonsense_option_and_stays_undone(options, message):
    model = kgfit.DistMult(4, 2, 2)
    with pytest.raises(ValueError, match=message):
        model.compile(**options)
    assert not model.compiled


def test_a_recipe_survives_keras_serialization():
    recipe = kgfit.Recipe("bce", kgfit.sampling.PerTriplet(3), kgfit.regularizers.Lp(0.1, p=1.5))
    config = keras.saving.serialize_keras_object(recipe)
    assert keras.saving.deserialize_keras_object(config) == recipe
