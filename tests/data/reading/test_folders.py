import pytest

from kgfit import KnowledgeGraph


def read(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content)
    return KnowledgeGraph.from_folder(folder)


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "a b\tr\tc\n", "valid.txt": "", "test.txt": "c\ts\ta b\n", "train.py": "x"},
        {"My_Train.CSV": "s,p,o\na b,r,c\n", "my-test.jsonl": '["c", "s", "a b"]'},
        {
            "train2id.txt": "1\n1 0 0\n",
            "test2id.txt": "1\n0 1 1\n",
            "test2id_all.txt": "junk",
            "entity2id.txt": "2\na b\t1\nc\t0\n",
            "relation2id.txt": "2\nr\t0\ns\t1\n",
        },
        {
            "train.del": "1\t0\t0\n",
            "train_sample.del": "junk",
            "test.del": "0\t1\t1\n",
            "entity_ids.del": "0\tc\n1\ta b\n",
            "relation_ids.del": "0\tr\n1\ts\n",
        },
    ],
    ids=["plain", "loose names", "OpenKE", "LibKGE"],
)
def test_each_kind_of_folder_gives_the_same_graph(tmp_path, files):
    graph = read(tmp_path, files)
    assert (graph.train.labels(), graph.test.labels()) == ([("a b", "r", "c")], [("c", "s", "a b")])


def test_false_facts_never_pass_for_true_ones(tmp_path):
    graph = read(
        tmp_path, {"train.txt": "a r b", "dev.txt": "b r a", "test_negatives.txt": "a r a"}
    )
    assert (len(graph.valid), len(graph.test), graph.test_false.labels()) == (1, 0, [tuple("ara")])


@pytest.mark.parametrize(
    "files, message",
    [
        ({"facts.csv": "a,r,b"}, r"no file named train.*facts\.csv"),
        ({"train.csv": "a,r,b", "train.tsv": "a\tr\tc"}, "several train files"),
        (
            {"train.del": "0 0 1", "entity_ids.del": "0 a", "relation_ids.del": "0 r"},
            "lacks the id 1",
        ),
        ({"train.txt": "a r b", "train2.txt": "a r c"}, "train_part1"),
        (
            {"train.del": "0 0 1", "entity_ids.del": "0 a\n1 a", "relation_ids.del": "0 r"},
            "'a' twice, on line 1 and line 2",
        ),
    ],
)
def test_a_doubtful_folder_is_refused(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, files)


def test_parts_are_read_and_other_files_are_named(tmp_path):
    graph = read(tmp_path, {"train.txt": "a r b", "train_part2.txt": "b r c", "train_old.txt": "x"})
    assert len(graph.train) == 2 and "Not read: train_old.txt" in str(graph)


def test_a_list_of_relations_tells_the_order(tmp_path):
    graph = read(
        tmp_path, {"train.txt": "a b r", "test.txt": "b a s", "relation2id.txt": "r 0\ns 1"}
    )
    assert (graph.train.labels(), graph.test.labels()) == ([tuple("arb")], [tuple("bsa")])


@pytest.mark.parametrize("other", ["test.txt", "train_negatives.txt"])
def test_a_pattern_never_merges_splits(tmp_path, other):
    read(tmp_path, {"train.txt": "a r b", other: "b r a"})
    with pytest.raises(ValueError, match="different splits"):
        KnowledgeGraph.from_file(tmp_path / "*.txt")
