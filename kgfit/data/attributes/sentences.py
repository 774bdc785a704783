"""A frozen sentence encoder in ONNX, and the cache of its vectors."""

import contextlib
import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

MOST_TOKENS = 128

# In order of preference: 8-bit weights are quicker on a CPU, and rank as well.
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENS_A_BATCH = 1024  # Larger batches fall out of the processor's cache.
_TEXTS_A_BLOCK = 4096  # The cache is written after each, so an interrupted run loses little.
_WITHOUT = 'To do without a download, name the encoder "words" (--text-encoder words).'


class SentenceEncoder:
    """Turns texts into unit vectors. It reads weights and a tokenizer, and never any Python.

    Args:
        name: A folder, or a model on Hugging Face, with `tokenizer.json` and an ONNX file.
    """

    def __init__(self, name: str) -> None:
        try:
            import huggingface_hub  # noqa: F401
            import onnxruntime
            import tokenizers
        except ImportError as error:
            raise ValueError(
                f"Encoding text with {name!r} needs {error.name}. In a clone of kgfit, run "
                f'pip install ".[text]". {_WITHOUT}'
            ) from None
        self.name = name
        network, vocabulary = self._needed(*_NETWORKS), self._needed("tokenizer.json")
        pooling = self._file("1_Pooling/config.json")
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if hasattr(os, "sched_getaffinity"):  # By itself it counts the cores of the whole host.
            options.intra_op_num_threads = len(os.sched_getaffinity(0))
        try:
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            settings = json.loads(pooling.read_bytes()) if pooling else {}
        except Exception as error:  # The runtime's errors have no common base.
            raise ValueError(f"The encoder {name!r} cannot be loaded: {error!s:.300}") from None
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._pools_first_token = bool(settings.get("pooling_mode_cls_token"))
        self._digest = hashlib.sha256(f"{MOST_TOKENS} {self._pools_first_token}".encode())
        for path in (network, vocabulary):
            with path.open("rb") as file:
                self._digest.update(hashlib.file_digest(file, "sha256").digest())

    def encode(self, texts: Sequence[str], progress: Callable[[int, int], None]) -> np.ndarray:
        """The float16 vectors `(texts, width)`. `progress` hears how many are done, and of what."""
        order = np.argsort([len(text) for text in texts], kind="stable")
        blocks, done = [], 0

        def on_texts(count: int) -> None:
            nonlocal done
            done += count
            progress(done, len(texts))

        with contextlib.closing(VectorCache()) as cache:
            for start in range(0, len(texts), _TEXTS_A_BLOCK):
                block = [texts[at] for at in order[start : start + _TEXTS_A_BLOCK]]
                blocks.append(self._block(block, cache, on_texts))
        return np.concatenate(blocks)[np.argsort(order)]

    def _block(
        self, texts: list[str], cache: VectorCache, on_texts: Callable[[int], object]
    ) -> np.ndarray:
        keys = [self._key(text) for text in texts]
        vectors = cache.find(keys)
        new = [at for at, key in enumerate(keys) if key not in vectors]
        on_texts(len(texts) - len(new))
        tokens = [found.ids for found in self._tokenizer.encode_batch([texts[at] for at in new])]
        for batch in _batches_of_one_length(tokens):
            found = self._run(np.array([tokens[at] for at in batch], np.int64))
            vectors.update(zip((keys[new[at]] for at in batch), found, strict=True))
            on_texts(len(batch))
        cache.add({keys[at]: vectors[keys[at]] for at in new})
        return np.stack([vectors[key] for key in keys])

    def _run(self, tokens: np.ndarray) -> np.ndarray:
        inputs = {"attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        fed = {it.name: inputs.get(it.name, tokens) for it in self._session.get_inputs()}
        states = self._session.run(None, fed)[0]
        if states.ndim == 3:
            states = states[:, 0] if self._pools_first_token else states.mean(axis=1)
        return (states / np.linalg.norm(states, axis=1, keepdims=True)).astype(np.float16)

    def _key(self, text: str) -> bytes:
        digest = self._digest.copy()
        digest.update(text.encode())
        return digest.digest()[:16]

    def _needed(self, *names: str) -> Path:
        if (path := next(filter(None, map(self._file, names)), None)) is None:
            raise ValueError(
                f"Cannot get {' or '.join(names[:2])} of the encoder {self.name!r}. It must be a "
                "folder with that file, or a model on huggingface.co, for which the first use "
                f"needs the network. {_WITHOUT}"
            )
        return path

    def _file(self, name: str) -> Path | None:
        """A file of the model. One that was downloaded before is taken without the network."""
        import huggingface_hub as hub

        if (folder := Path(self.name).expanduser()).is_dir():
            return folder / name if (folder / name).is_file() else None
        try:
            cached = hub.try_to_load_from_cache(self.name, name)
            if cached is not None:
                return Path(cached) if isinstance(cached, str) else None
            return Path(hub.hf_hub_download(self.name, name))
        except Exception:  # The hub and its HTTP client have many, and `_needed` says what to do.
            return None


class VectorCache:
    """Vectors by a digest of their text and encoder. It holds no text, and may be deleted."""

    def __init__(self) -> None:
        import huggingface_hub

        try:
            self._open(huggingface_hub.cached_assets_path("kgfit") / "vectors.sqlite")
        except OSError, sqlite3.Error:  # Such as a read-only home: a cache is no need.
            self._open(":memory:")

    def _open(self, path: Path | str) -> None:
        self._database = sqlite3.connect(path, timeout=60)
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

    def find(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        return {key: np.frombuffer(it, "<f2") for key, it in self._database.execute(query, keys)}

    def add(self, vectors: dict[bytes, np.ndarray]) -> None:
        rows = [(key, vector.astype("<f2").tobytes()) for key, vector in vectors.items()]
        with contextlib.suppress(sqlite3.OperationalError), self._database:  # A full disk.
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()


def _batches_of_one_length(tokens: list[list[int]]) -> Iterator[list[int]]:
    """Positions of texts that need no padding beside each other."""
    lengths = np.array([len(ids) for ids in tokens], int)
    for length in np.unique(lengths).tolist():
        rows, size = np.flatnonzero(lengths == length).tolist(), _TOKENS_A_BATCH // max(length, 1)
        yield from (rows[start : start + size] for start in range(0, len(rows), size))
