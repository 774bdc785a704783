import threading

import numpy as np
import pytest

from kgfit.evidence import threads
from kgfit.models import reranking
from kgfit.workflow import Plan
from kgfit.workflow.head_start import head_start


@pytest.fixture
def model(tiny, monkeypatch):
    monkeypatch.setattr(threads, "num_cores", lambda: 2)
    return Plan(options={"hidden_channels": 8}, seed=3).build(tiny)


def test_the_evidence_is_that_which_would_be_gathered_after_training(model, tiny):
    with head_start(model) as gather:
        early = gather(None)
    trained = model.knowledge.after_fitting(np.asarray(tiny.train))
    late = reranking.gatherer(trained, np.asarray(tiny.valid), 3)(lambda *_: None)
    np.testing.assert_equal(early.rules.arrays(), late.rules.arrays())
    np.testing.assert_equal(vars(early.examples), vars(late.examples))
    assert early.random.random() == late.random.random()


def test_a_run_that_ends_early_stops_the_gathering(model, monkeypatch):
    def endless(progress):
        while True:
            progress("Measuring rules", 0, 1)

    monkeypatch.setattr(reranking, "gatherer", lambda *_: endless)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), head_start(model):
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= before
