"""A predictor from a model's file."""

import importlib
import os

from kgfit.inference.index import GraphIndex
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Record
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.scoring.embedding import Embedding
from kgfit.scoring.formulas import FORMULAS
from kgfit.storage.members import within
from kgfit.storage.model_file import PATH_RANKER, ModelFile, naming_faults


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    """Opens a saved model to answer questions. It runs no code from the file.

    A built-in model needs no Keras, and its vectors stay in the file, which is mapped into
    memory. A model of your own is opened by `kgfit.load`, so its class must be imported first.
    """
    with naming_faults(path):
        file = ModelFile(path)
        tables = file.tables() if file.kind in FORMULAS else None
        if tables is not None or file.kind == PATH_RANKER:
            record = Record.restored(*file.record())
            if arrays := file.index():
                index = GraphIndex.restored(arrays, file.knowledge)
            else:
                index = GraphIndex(file.knowledge, record.inherited)
            if tables is None:
                return Predictor(None, index, record.fitted)
            shared = within(file.index(), "shared")
            embedding = Embedding.of_arrays(FORMULAS[file.kind], file.arguments, *tables, shared)
            scorer = EmbeddingScorer(embedding, scale=record.scale or 1.0)
            return Predictor(scorer, index, record.fitted.checked(scorer))
    models = importlib.import_module("kgfit.models")
    return models.ModelState.of(models.load(path, compile=False)).predictor()
