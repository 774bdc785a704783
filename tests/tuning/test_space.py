import keras_tuner
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgfit
from kgfit.models import MODELS
from kgfit.regularizers import DURA, N3
from kgfit.training.losses import NAMED
from kgfit.tuning import KGEHyperModel
from kgfit.tuning.moves import completed, setting_of


def space_of(hypermodel, hp=None):
    hp = hp or keras_tuner.HyperParameters()
    hypermodel.plan(hp)
    return hp


@pytest.fixture(scope="module")
def whole(tiny):
    return KGEHyperModel(tiny, model=["complex", "distmult", "rotate", "transe", "rgcn"])


@pytest.fixture(scope="module")
def of_all_models(tiny):
    return KGEHyperModel(tiny, model="all")


@pytest.mark.parametrize("loss", NAMED)
@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_are_the_default_recipe(whole, tiny, name, loss, request):
    if name not in whole.space.parents["model"].values:
        whole = request.getfixturevalue("of_all_models")
    hp = space_of(whole)
    hp.values = completed(hp, {"model": name, "loss": loss})
    built, bare = whole.build(hp), MODELS[name].from_graph(tiny)
    bare.compile(loss=loss)
    assert (type(built), built.hidden_channels) == (type(bare), bare.hidden_channels)
    assert built.recipe == bare.recipe


def test_no_arguments_give_complex_under_bare_compile(tiny):
    built, bare = KGEHyperModel(tiny).build(keras_tuner.HyperParameters()), kgfit.ComplEx
    bare = bare.from_graph(tiny)
    bare.compile()
    assert isinstance(built, kgfit.ComplEx) and built.recipe == bare.recipe


def test_names_are_unique_and_ranges_surround_their_default(whole):
    space = space_of(whole).space
    assert len({hp.name for hp in space}) == len(space)
    for hp in space:
        if setting_of(hp.name) in ("learning_rate", "margin", "hidden_channels"):
            assert min(hp.values) < hp.default < max(hp.values)


@settings(max_examples=40)
@given(st.data())
def test_any_point_gives_each_setting_once_and_a_margin_only_where_it_acts(whole, data):
    hp = space_of(whole)
    hp.values = completed(hp, {p.name: data.draw(st.sampled_from(p.values)) for p in hp.space})
    plan = whole.plan(hp)
    settings = {"model": plan.model, **plan.options, **plan.recipe, "search": whole.name}
    assert len(settings) == len(hp.values)
    assert {k: str(v) for k, v in settings.items()} == {
        setting_of(name): str(value) for name, value in hp.values.items()
    }
    loss, is_distance = plan.recipe["loss"], plan.model in ("transe", "rotate")
    assert ("margin" in plan.recipe) == (loss == "margin" or (is_distance and loss != "softmax"))


def test_a_value_a_list_and_a_range_narrow_a_setting(tiny):
    hypermodel = KGEHyperModel(
        tiny,
        options={"p_norm": 1},
        model="transe",
        loss="margin",
        hidden_channels=(4, 16),
        learning_rate=(1e-4, 1e-3),
        negatives=[3, "all"],
        regularizer=[None, DURA(0.1), 0.5],
        decay=0.25,
    )
    oracle = keras_tuner.oracles.RandomSearchOracle(hyperparameters=space_of(hypermodel), seed=1)
    models, hp = [], oracle.get_space()
    for _ in range(20):
        hp.values = oracle.populate_space("0")["values"]
        models.append(hypermodel.build(hp))
    assert {(type(m), m.p_norm, m.recipe.decay) for m in models} == {(kgfit.TransE, 1, 0.25)}
    assert {m.recipe.negatives for m in models} == {3, "all"}
    assert {m.recipe.regularizer for m in models} == {None, DURA(0.1), N3(0.5)}
    assert all(4 <= m.hidden_channels <= 16 for m in models)
    assert len({m.recipe.learning_rate for m in models if m.recipe.learning_rate <= 1e-3}) == 20


def test_the_rate_follows_the_optimizer(tiny):
    hypermodel = KGEHyperModel(tiny, model="complex", loss="softmax", optimizer=["adagrad", "adam"])
    hp, bare = space_of(hypermodel), kgfit.ComplEx.from_graph(tiny)
    hp.values = completed(hp, {"optimizer": "adam"})
    bare.compile("adam")
    assert hypermodel.build(hp).recipe == bare.recipe


def test_the_tuners_own_hyperparameters_replace_ours(tiny, tuner_of):
    own = keras_tuner.HyperParameters()
    own.Choice("model", ["rgcn", "rotate"])
    own.Float("learning_rate", 0.002, 0.003)
    tuner = tuner_of(keras_tuner.RandomSearch, KGEHyperModel(tiny), hyperparameters=own)
    space = tuner.oracle.get_space()
    assert [hp.name for hp in space.space if "learning_rate" in hp.name] == ["learning_rate"]
    model = tuner.hypermodel.build(space)
    assert isinstance(model, kgfit.RGCN) and model.recipe.learning_rate == 0.002


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"channels": 8}, "Unknown setting `channels`"),
        ({"model": ["complex", "hole"]}, "`model` must be one of"),
        ({"loss": "hinge"}, "`loss` must be one of"),
        ({"dropout": [0.1, 1.5]}, "`dropout` must be"),
        ({"dropout": (0.1, 0.2, 0.3)}, "Give choices as a list"),
        ({"learning_rate": (1, 0.1)}, "two numbers"),
        ({"hidden_channels": (0, 8)}, "`hidden_channels` must be"),
        ({"negatives": []}, "is empty"),
        ({"options": {"p_norm": 1}}, "Cannot search complex"),
        ({"options": {"hidden_channels": 8}}, "an argument of its own"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(tiny, space, message):
    with pytest.raises(ValueError, match=message):
        KGEHyperModel(tiny, **space)


def test_the_name_changes_with_the_facts_the_space_and_the_seed(narrow, tiny):
    swapped = tiny.with_splits(train=tiny.train, valid=tiny.test, test=tiny.valid)
    others = narrow(swapped), narrow(dropout=0.1), narrow(seed=1), narrow()
    assert len({hypermodel.name for hypermodel in others}) == 4
    assert narrow().name == narrow(keep=1).name
