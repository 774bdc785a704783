import csv

import pytest


@pytest.mark.slow
def test_a_file_of_facts_is_audited_whole_and_written_with_its_names(cli, tmp_path):
    out = tmp_path / "audit.csv"
    result = cli(f"audit facts.csv --names names.csv -k 7 --out {out}")
    assert result.status == 0 and "7 of 100" in result.err
    with out.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {"head", "relation", "tail", "head_name", "why", "replacement"} <= set(rows[0])
    kinds = [row["finding"] for row in rows]
    assert kinds[:7] == ["suspect"] * 7 and "suspect" not in kinds[7:]


@pytest.mark.slow
def test_a_model_is_audited_over_all_its_splits_and_printed_safely(cli):
    result = cli("audit model.keras -k 100")
    assert "100 of 100" in result.out and "\x1b" not in result.out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("audit model.keras facts.csv", "holds its own facts"),
        ("audit model.keras --names names.csv", "holds its own facts"),
        ("audit facts.csv --out facts.csv", "facts.csv"),
    ],
)
def test_bad_input_is_refused(cli, command, cause):
    result = cli(command)
    assert result.status == 1 and cause in result.err
