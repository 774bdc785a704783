import sys

import numpy as np
import pytest

from kgfit.data.attributes.columns import DEFAULT_ENCODER
from kgfit.data.attributes.sentences import SentenceEncoder


def test_without_the_extra_the_error_gives_both_ways_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[text\]".*--text-encoder words'):
        SentenceEncoder(DEFAULT_ENCODER)


@pytest.mark.slow
def test_a_folder_without_a_network_file_is_named(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(ValueError, match=r"Cannot get onnx/.*--text-encoder words"):
        SentenceEncoder(str(tmp_path))


@pytest.mark.slow
def test_the_real_encoder_compares_meanings_and_encodes_a_text_once(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda _: tmp_path)
    encoder = SentenceEncoder(DEFAULT_ENCODER)
    texts = ["a physician who treats children", "a pediatric doctor", "a tax on imported steel"]
    vectors = encoder.encode([*texts, "long " * 5000], lambda *_: None).astype(float)
    cosines = vectors @ vectors[0]
    assert cosines[0] == pytest.approx(1, abs=0.01) and cosines[1] > 0.6 and cosines[2] < 0.2
    monkeypatch.setattr(encoder, "_run", None)
    assert np.array_equal(encoder.encode(texts[::-1], lambda *_: None), vectors[2::-1])
