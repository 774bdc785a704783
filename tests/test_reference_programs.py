"""Programs written for K3-Node run with kgfit's names in their imports."""

import re

import keras
import numpy as np
import pytest
from keras import ops

import kgfit
from kgfit.layers import RGCNConv

pytestmark = pytest.mark.backend

# In the pages, code stands between sentences and headings.
CODE = re.compile(r"\s|$|\)|(from|import|class|def|for) |print\(|\w[\w, ]* = ")


def program(page, **replacements):
    text = "\n".join(line for line in page.read_text("utf-8").splitlines() if CODE.match(line))
    text = re.sub(r"k3_node\.(layers\.kge|training)", "kgfit", text).replace("k3_node", "kgfit")
    for name, value in replacements.items():
        text, count = re.subn(rf"^{name} = .*", f"{name} = {value}", text, flags=re.MULTILINE)
        assert count == 1
    return text


def test_the_page_of_models_runs(shared):
    heads, relations, tails = np.random.default_rng(0).integers([1000, 50, 1000], size=(512, 3)).T
    names = {"head_indices": heads, "rel_types": relations, "tail_indices": tails}
    exec(program(shared / "reference" / "kge-models.txt"), names)
    assert isinstance(names["model"], kgfit.ComplEx) and len(names["loader"]) == 2
    assert float(ops.convert_to_numpy(names["loss"])) == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_the_page_of_link_prediction_runs(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(shared / "data"))
    monkeypatch.chdir(tmp_path)
    names, page = {}, shared / "reference" / "rgcn-link-prediction.txt"
    exec(program(page, hidden_channels=10, epochs=3), names)
    assert names["optimizer"].iterations.numpy() == 3
    assert names["loss"] == pytest.approx(np.log(2), abs=0.1)
    assert re.search(r"Validation MRR: 0\.\d+\nTest MRR: 0\.\d+", capsys.readouterr().out)


@pytest.mark.long
@pytest.mark.parametrize("source", ["dropout", "keras.random", "random_sample"])
def test_randomness_differs_from_one_gradient_step_to_the_next(source):
    table = keras.Variable(np.random.default_rng(0).normal(size=(20, 10)).astype("float32"))
    conv, model = RGCNConv(10, 10, 2, num_blocks=5, seed=0), kgfit.DistMult(20, 2, 10, seed=0)
    dropout, ids = keras.layers.Dropout(0.2), np.arange(20)
    loss_fn, variables = {
        "dropout": (
            lambda: dropout(conv(table, np.stack([ids, ids[::-1]]), ids % 2), training=True),
            conv.trainable_variables,
        ),
        "keras.random": (lambda: table * keras.random.uniform((20, 10)), [table]),
        "random_sample": (lambda: model.loss(ids, ids % 2, ids[::-1]), model.trainable_variables),
    }[source]
    still = keras.optimizers.SGD(0.0)
    assert len({kgfit.gradient_step(loss_fn, variables, still) for _ in range(3)}) == 3
