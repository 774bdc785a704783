import pytest


@pytest.mark.slow
def test_it_writes_each_model_with_and_without_the_reranker(cli, tmp_path):
    command = "compare facts.csv --valid 10 --test 10 --seeds 1 --epochs 5 --channels 8"
    rows = cli(f"{command} --models MuRE,paths --json --out {tmp_path / 'table.md'}").json()
    names = [row["model"] for row in rows]
    assert {"MuRE", "MuRE, reranked", "PathRanker", "popularity", "chance"} <= set(names)
    assert [row["mrr"] for row in rows] == sorted((row["mrr"] for row in rows), reverse=True)
    lines = (tmp_path / "table.md").read_text("utf-8").splitlines()[2:]
    assert [line.split(" | ")[0] for line in lines[: len(names)]] == [f"| {n}" for n in names]


def test_it_replaces_no_file_of_the_users(cli, tmp_path):
    (notes := tmp_path / "notes.md").write_text("mine")
    for out, message in ((notes, "no record of writing"), ("facts.csv", "replace the input")):
        result = cli(f"compare facts.csv --out {out}")
        assert result.status == 1 and message in result.err
    assert notes.read_text() == "mine"


def test_not_even_overwrite_replaces_the_attributes(cli, tmp_path):
    (ages := tmp_path / "ages.csv").write_text(text := "id,age\np5,30\np6,40\np7,50\n")
    result = cli(f"compare facts.csv --attributes {ages} --out {ages} --overwrite")
    assert result.status == 1 and "replace the input" in result.err
    assert ages.read_text() == text
