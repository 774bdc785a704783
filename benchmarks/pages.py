"""Puts measured tables into the docs."""

import re
from collections.abc import Mapping
from pathlib import Path

_BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill(page: Path, blocks: Mapping[str, str]) -> None:
    """Replaces what stands between each pair of the page's markers with the block of that name."""
    text = page.read_text(encoding="utf-8")
    text = _BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", text)
    page.write_text(text, encoding="utf-8")
