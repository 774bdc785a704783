"""`predict`, `similar`, `discover`, `export` and `report`."""

import csv
import io
import runpy
import sys

import keras
import numpy as np
import pyarrow.parquet as pq
import pytest

import kgfit


def column(rows, title):
    return [row[title] for row in rows]


def test_a_query_by_name_gets_the_models_answers(cli, saved):
    rows = cli("predict model.keras Ada leads -k 3 --json").json()
    expected = saved.predict_tails("p5", "leads", k=3)
    assert column(rows, "tail") == expected.labels
    assert column(rows, "score") == pytest.approx(expected.scores)
    assert column(rows, "probability") == pytest.approx(expected.probabilities)


def test_a_file_of_mixed_queries_is_answered_in_its_order(cli, saved, tmp_path):
    (queries := tmp_path / "q.csv").write_text("007;with;?\n?;helps;Bo\np8;?;p11\n=1+1;with;\n")
    rows = cli(f"predict model.keras --queries '{queries}' -k 1 --known --json").json()
    options = {"k": 1, "exclude_known": False}
    assert column(rows, "query") == [1, 2, 3, 4]
    assert [rows[0]["tail"], rows[1]["head"], rows[2]["relation"], rows[3]["tail"]] == [
        *saved.predict_tails("007", "with", **options).labels,
        *saved.predict_heads("helps", "Bo", **options).labels,
        *saved.predict_relations("p8", "p11", **options).labels,
        *saved.predict_tails("=1+1", "with", **options).labels,
    ]


def test_candidate_facts_are_scored_in_their_order(cli, saved, tmp_path):
    facts = [("p6", "leads", "p7"), ("p7", "leads", "p6"), ("p6", "leads", "p7")]
    (path := tmp_path / "f.csv").write_text("".join(",".join(fact) + "\n" for fact in facts))
    rows = cli(f"predict model.keras --facts '{path}' --json --no-rerank").json()
    assert column(rows, "score") == pytest.approx(saved.predict(facts))
    assert column(rows, "known") == [True, False, True]
    reranked = cli(f"predict model.keras --facts '{path}' --json --why").json()[1]
    listed = saved.predict_tails("p7", "leads", k=20)
    assert reranked["score"] == pytest.approx(listed.scores[listed.labels.index("p6")], abs=1e-4)
    assert reranked["probability"] == pytest.approx(saved.predict_proba(facts)[1], rel=1e-3)
    reasons = saved.explain(*facts[1]).to_arrow()
    assert reranked["why"] == reasons["why"][0].as_py()
    assert cli("explain model.keras p7 leads p6 --json").json() == reasons.to_pylist()


def test_reasons_follow_the_table_as_explain_words_them(cli):
    shown = cli("predict model.keras P7 Leads p6 --why --merge-case").out
    assert "why" not in shown.splitlines()[0]
    reason = cli("explain model.keras p7 leads p6 -k 1").out.partition("\n")[2]
    assert f"Cy Young (p7) leads Bo (p6)\n{reason}" in shown


def test_a_bad_query_says_why_and_the_rest_are_answered(cli, saved, tmp_path):
    text = "head,relation,tail\nAdda,leads,?\n\nBo,leads,?\nBo,?,?\n?,lead,Bo\n"
    (queries := tmp_path / "q.csv").write_text(text)
    result = cli(f"predict model.keras --queries '{queries}' -k 2 --json")
    rows = result.json()
    assert column(rows, "query") == [1, 2, 2, 3, 4]
    assert column(rows[1:3], "tail") == saved.predict_tails("Bo", "leads", k=2).labels
    assert column(rows[1:3], "problem") == [None, None]
    assert (rows[0]["head"], rows[0]["score"]) == ("Adda", None)
    assert rows[0]["problem"].startswith("Line 2: Unknown entity 'Adda'. Did you mean 'Ada'")
    assert rows[3]["problem"].startswith("Line 5: A query leaves exactly one")
    assert rows[4]["problem"].startswith("Line 6: Unknown relation 'lead'")
    assert "3 of the 4 rows cannot be answered" in result.err
    assert "Line 6: Unknown relation" in cli(f"predict model.keras --queries '{queries}'").out


def test_a_bad_fact_says_why_and_the_rest_are_scored(cli, saved, tmp_path):
    (path := tmp_path / "f.csv").write_text("p6,leads,p7\np6,leads,nobody\np7,leads,p6\n")
    rows = cli(f"predict model.keras --facts '{path}' --json --no-rerank").json()
    expected = saved.predict([("p6", "leads", "p7"), ("p7", "leads", "p6")])
    assert column(rows[::2], "score") == pytest.approx(expected)
    assert rows[1]["score"] is None and rows[1]["problem"].startswith("Line 2: Unknown entity")

    path.write_text("p6,leads,nobody\n")
    result = cli(f"predict model.keras --facts '{path}'")
    assert result.status == 1 and "No row can be answered. Line 1" in result.err


def test_known_answers_are_marked_where_they_are_offered(cli, saved):
    graph = saved.graph
    facts = {fact for split in (graph.train, graph.valid, graph.test) for fact in split.labels()}
    rows = cli("predict model.keras ? leads p7 -k 20 --known --json").json()
    expected = [(head, "leads", "p7") in facts for head in column(rows, "head")]
    assert column(rows, "known") == expected and any(expected)
    assert "known" not in cli("predict model.keras ? leads p7 --json").json()[0]


def test_an_empty_list_says_what_was_left_out(cli, tmp_path):
    (facts := tmp_path / "f.csv").write_text("a,capital,x\nb,capital,y\n")
    model = tmp_path / "m.keras"
    cli(f"train '{facts}' --out '{model}' --valid 0 --test 0 --epochs 1 --channels 2 --no-rerank")
    assert "--known" in cli(f"predict '{model}' a capital --candidate x").err
    assert "a second answer" in cli(f"discover '{model}'").err
    assert "--names" in cli(f"predict '{model}' a capital --type city").err


def test_similar_keeps_to_a_type(cli):
    rows = cli("similar model.keras Ada --type boss --json").json()
    assert sorted(column(rows, "similar_name")) == ["Bo", "Cy Young"]


def test_discover_writes_new_facts_and_tells_how_many_to_expect(cli, saved, tmp_path):
    result = cli(f"discover model.keras -k 5 --missing 0.3 --out '{tmp_path}/new.parquet'")
    expected = saved.discover(k=5, missing=0.3)
    written = pq.read_table(tmp_path / "new.parquet").to_pydict()
    assert (
        list(zip(written["head"], written["relation"], written["tail"], strict=True))
        == expected.labels
    )
    assert written["score"] == pytest.approx(expected.scores, abs=1e-4)
    assert written["probability"] == pytest.approx(expected.probabilities, abs=1e-4)
    assert "lacks 30% of all true facts" in result.err and expected.notes[-1] in result.err


def test_labels_stay_text_in_a_terminal_and_a_spreadsheet(cli):
    table = cli("similar model.keras Ada -k 19").out
    assert all(text in table for text in ("[red]", "<script>", r"\x1b[2J", "Ada (p5)"))
    assert "\x1b" not in table
    rows = csv.DictReader(io.StringIO(cli("similar model.keras Ada -k 19 --csv").out))
    assert {"'=1+1", "[red]", "007"} <= set(column(rows, "similar"))


def test_export_writes_vectors_or_a_model_without_facts(cli, saved, tmp_path):
    assert cli(f"export model.keras --relations --out '{tmp_path}/r.npy'").status == 0
    np.testing.assert_array_equal(np.load(tmp_path / "r.npy"), saved.rel_emb.get_weights()[0])
    assert cli(f"export model.keras --out '{tmp_path}/shared.keras'").status == 0
    assert not len(kgfit.load(tmp_path / "shared.keras").knowledge.known)


def test_export_never_replaces_the_model(cli, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    assert "would replace" in cli("export model.keras --out=~/model.keras").err


@pytest.mark.slow
def test_the_report_is_written_beside_the_model(cli, project):
    assert cli("report model.keras").status == 0
    assert "<h1>model.keras</h1>" in (project / "model.html").read_text("utf-8")


def test_known_answers_are_shown_below_the_table_or_beside_the_json(cli, saved):
    known = saved.predict_tails("p6", "leads").known
    assert known == ["p7"]
    assert "\nAlready known: Bo leads Cy Young." in cli("predict model.keras Bo leads").out
    result = cli("predict model.keras Bo leads --json")
    assert "Already known" in result.err and "p7" not in column(result.json(), "tail")


def test_a_model_of_ones_own_is_opened_once_its_module_is_imported(
    cli, tiny, tmp_path, monkeypatch
):
    (module := tmp_path / "my_models.py").write_text(
        "import kgfit\n"
        "class Shift(kgfit.KGEModel):\n"
        "    def query(self, head, relation):\n"
        "        return head - relation\n"
    )
    monkeypatch.setattr(sys, "path", [*sys.path])
    model = runpy.run_path(module)["Shift"].from_graph(tiny, 4, seed=0)
    model.save(path := tmp_path / "own.keras")
    del keras.saving.get_custom_objects()["Custom>Shift"]  # As in a new process.
    command = f"predict '{path}' p0 with --json"
    assert "import the class Shift first. A command takes --import" in cli(command).err
    assert "Cannot import absent" in cli(f"{command} --import absent").err
    rows = cli(f"{command} --import '{module}'").json()
    assert column(rows, "tail") == model.predict_tails("p0", "with").labels


def test_only_the_file_that_train_wrote_holds_its_assessment(project, saved, tmp_path, monkeypatch):
    from kgfit.report.subject import Subject

    saved.save(tmp_path / "again.keras")
    measured = Subject.of(saved)
    monkeypatch.setattr("kgfit.workflow.assess", lambda _: {"title": "Assessed anew"})
    stored = Subject.saved(project / "model.keras")
    assert stored.assessment == measured.assessment
    assert (stored.kind, stored.channels) == ("ComplEx", 8)
    assert stored.record.history == measured.record.history
    assert Subject.saved(tmp_path / "again.keras").assessment == {"title": "Assessed anew"}
