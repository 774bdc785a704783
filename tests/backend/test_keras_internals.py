"""Each private thing of Keras that kgfit uses. One that fails here names what Keras changed."""

import re
from pathlib import Path

import keras
import pytest

import kgfit

PACKAGE = Path(kgfit.__file__).parent


def things():
    from keras.src.saving import saving_lib, serialization_lib

    model, optimizer = keras.Sequential([keras.Input((1,))]), keras.optimizers.SGD()
    model.compile(optimizer)
    return {
        "_layout": keras.Variable(0.0),
        "_flatten_layers": model,
        "_loss_tracker": model,
        "_initial_epoch": model,
        "_learning_rate": optimizer,
        "_trainable_variables": optimizer,
        "_use_weight_decay": optimizer,
        "safe_get_h5_dataset": saving_lib,
        "SafeModeScope": serialization_lib,
    }


@pytest.mark.backend
def test_keras_still_has_each(tmp_path):
    from keras.src.saving.saving_lib import H5IOStore

    store = H5IOStore(str(tmp_path / "weights.h5"), mode="w")
    owners = things() | {"_h5_entry_group": store.make("layer")}
    assert [name for name, owner in owners.items() if not hasattr(owner, name)] == []
    store.close()
    source = (PACKAGE / "backend/keras_internals.py").read_text()
    assert set(re.findall(r"\.(_[a-z]\w+)", source)) <= set(owners)


def test_only_one_module_reaches_into_keras_and_one_into_keras_tuner():
    names = "|".join(name for name in things() if name.startswith("_"))
    for home, pattern in {
        "keras_internals.py": rf"keras\.src|(?<!self)\.({names}|_h5_entry_group)\b",
        "tuner_internals.py": r"keras_tuner\.(engine|src)|_ordered_ids|_get_oracle_fname",
    }.items():
        users = [p.name for p in PACKAGE.rglob("*.py") if re.search(pattern, p.read_text("utf-8"))]
        assert users == [home]
