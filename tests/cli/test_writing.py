"""No command replaces a file that is not its own earlier output."""

import json
import shutil
import zipfile

import pytest

import kgfit
from kgfit import workflow
from kgfit.storage.locking import locked
from kgfit.storage.provenance import is_model_of
from kgfit.workflow.checkpoints import interrupted_path

WRITERS = [
    ("train facts.csv", "old.keras"),
    ("tune facts.csv --minutes 1", "old.keras"),
    ("demo", "old.keras"),
    ("predict model.keras Ada leads", "old.csv"),
    ("predict model.keras --facts facts.csv", "old.xlsx"),
    ("similar model.keras Ada", "old.json"),
    ("discover model.keras", "old.parquet"),
    ("export model.keras", "old.parquet"),
    ("export model.keras", "old.keras"),
    ("report model.keras", "old.html"),
]


@pytest.fixture
def no_work(monkeypatch):
    def work(*_, **__):
        raise AssertionError("The work began.")

    monkeypatch.setattr(kgfit, "load", work)
    monkeypatch.setattr(workflow.Plan, "build", work)


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_a_users_file_is_refused_before_any_work(cli, tmp_path, no_work, command, name):
    (out := tmp_path / name).write_text("head,relation,tail,rank,score\n")
    result = cli(f"{command} --out '{out}'")
    assert result.status == 1 and "--overwrite" in result.err
    assert out.read_text() == "head,relation,tail,rank,score\n"
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_a_second_run_says_that_one_is_under_way(cli, tmp_path, no_work, command, name):
    with locked(tmp_path / name):
        assert "is under way" in cli(f"{command} --out '{tmp_path / name}'").err


@pytest.mark.parametrize(
    ("command", "given", "name"),
    [
        ("train facts.csv", "facts.csv", "link.keras"),
        ("train facts.csv --names names.csv", "names.csv", "link.keras"),
        ("tune facts.csv --minutes 1", "facts.csv", "link.keras"),
        ("predict model.keras --queries facts.csv", "facts.csv", "link.csv"),
        ("similar model.keras Ada", "model.keras", "link.csv"),
        ("discover model.keras", "model.keras", "link.csv"),
        ("export model.keras", "model.keras", "link.keras"),
        ("report model.keras", "model.keras", "link.html"),
    ],
)
def test_no_option_replaces_an_input(cli, project, tmp_path, no_work, command, given, name):
    (tmp_path / name).symlink_to(project / given)
    result = cli(f"{command} --out '{tmp_path / name}' --overwrite")
    assert "would replace the input" in result.err


def test_a_table_replaces_its_own_kind_or_with_overwrite(cli, tmp_path):
    out = f"--out '{tmp_path}/out.parquet'"
    assert [cli(f"export model.keras {out}").status for _ in range(2)] == [0, 0]
    assert "--overwrite" in cli(f"export model.keras --relations {out}").err
    assert "--overwrite" in cli(f"similar model.keras Ada {out}").err
    assert cli(f"similar model.keras Ada {out} --overwrite").status == 0
    assert cli(f"similar model.keras Bo {out}").status == 0


def test_a_model_replaces_only_one_of_the_same_source(cli, project, tmp_path, no_work):
    out = shutil.copy(project / "model.keras", tmp_path / "good.keras")
    (tmp_path / "facts.csv").write_text("a,r,b\nb,r,c\n")
    other = f"train '{tmp_path}/facts.csv' --valid 0 --test 0 --no-rerank"
    for command in (other, "demo", "export model.keras"):
        assert "--overwrite" in cli(f"{command} --out '{out}'").err
    for command in (f"train '{project}/facts.csv'", f"{other} --overwrite"):
        with pytest.raises(AssertionError, match="The work began"):
            cli(f"{command} --out '{out}'")


def test_a_model_without_a_path_is_known_by_its_sources_name_and_labels(project, tmp_path):
    old = tmp_path / "old.keras"
    with zipfile.ZipFile(project / "model.keras") as new, zipfile.ZipFile(old, "w") as archive:
        manifest = {"record": {"sources": {"train": {"name": "facts.csv"}}}}
        archive.writestr("assets/graph/graph.json", json.dumps(manifest))
        for name in ("assets/graph/entity.parquet", "assets/graph/relation.parquet"):
            archive.writestr(name, new.read(name))
    (tmp_path / "facts.csv").write_text("a,r,b\nb,r,c\n")
    renamed = shutil.copy(project / "facts.csv", tmp_path / "renamed.csv")
    paths = project / "facts.csv", tmp_path / "facts.csv", renamed
    graphs = map(kgfit.KnowledgeGraph.from_file, paths)
    assert [is_model_of(old, graph) for graph in graphs] == [True, False, False]


def test_an_unfinished_model_steps_aside_for_another_sources(project, saved, tiny, tmp_path):
    earlier = shutil.copy(project / "model.keras", tmp_path / "m.interrupted.keras")
    assert interrupted_path(tmp_path / "m.keras", saved.graph) == earlier
    assert interrupted_path(tmp_path / "m.keras", tiny).name == "m.interrupted-2.keras"
