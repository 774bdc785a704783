"""The file of measurements: one row for each section, case and contender."""

import json
from pathlib import Path
from typing import Any

from benchmarks.cases import Case

Row = dict[str, Any]


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else []
        self.rows: dict[tuple[str, Case, str], Row] = {_key(row): row for row in saved}

    def add(self, row: Row) -> None:
        """Replaces the earlier row, unless its contender merely is not installed now."""
        if row.get("problem") == "missing" and _key(row) in self.rows:
            return
        self.rows[_key(row)] = row
        draft = self.path.with_name(self.path.name + ".part")
        draft.write_text("[\n" + ",\n".join(map(json.dumps, self.rows.values())) + "\n]\n")
        draft.replace(self.path)

    def clear(self) -> None:
        """Forgets all rows. The file keeps them until the next one is added."""
        self.rows.clear()

    def of(self, section: str) -> dict[Case, dict[str, Row]]:
        """A section's rows by case and contender."""
        cases: dict[Case, dict[str, Row]] = {}
        for (name, case, contender), row in self.rows.items():
            if name == section:
                cases.setdefault(case, {})[contender] = row
        return cases


def _key(row: Row) -> tuple[str, Case, str]:
    return row["section"], Case(*row["case"]), row["contender"]
