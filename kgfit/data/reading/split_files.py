"""What a file's name says of the split that its facts belong to."""

import re
from pathlib import Path

from kgfit.data.paths import plain_name
from kgfit.data.values import SPLIT_WORDS

PART_WORDS = {"part", "shard", "chunk", "of"}
_FALSE_WORDS = {"negatives", "negative", "neg", "false"}


def split_named_by(path: Path) -> tuple[str | None, bool]:
    """Such as "test_false" for `test_negatives.txt`, and whether the name says nothing more."""
    words = re.findall("[a-z]+", plain_name(path).stem.removesuffix("2id"))
    splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
    if len(splits) != 1:
        return None, False
    is_false = not _FALSE_WORDS.isdisjoint(words)
    return splits[0] + "_false" * is_false, len(set(words) - PART_WORDS) == 1 + is_false


def refuse_mixed_splits(files: list[Path]) -> None:
    """Read as one list, `*.txt` would train on the test facts and take false facts for true."""
    named = {split_named_by(file)[0]: file.name for file in files}
    named.pop(None, None)
    if len(named) > 1:
        first, second, *_ = named.values()
        raise ValueError(
            f"{first} and {second} seem to be different splits, which would be merged. Name their "
            "folder instead, to keep the splits. To merge them, join the files into one."
        )
