import keras
import pytest

import kgfit


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.evaluate([[0, 0, 1]], hits=10), "`hits` must list"),
        (lambda model: kgfit.callbacks.RankingMetrics(None, hits=10), "`hits` must list"),
        (lambda model: kgfit.ComplEx(2, 1, 2, 1.0), "`sparse` must be"),
        (lambda model: kgfit.Recipe(optimizer=keras.optimizers.Adam()), "is a name"),
        (lambda model: kgfit.Recipe().replace(optimizer=keras.optimizers.Adam()), "is a name"),
        (lambda model: model.save("folder.keras"), "Cannot write folder.keras: it is a folder"),
        (lambda model: model.save_weights("w.h5"), "end in .weights.h5, but it is 'w.h5'"),
        (lambda model: model.load_weights("w.weights.h5"), "no file of weights"),
        (lambda model: model.load_weights(__file__), "not a file of weights"),
    ],
)
def test_a_plausible_mistake_is_named(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.keras").mkdir()
    with pytest.raises((ValueError, OSError), match=message):
        call(kgfit.DistMult(2, 1, 2))
