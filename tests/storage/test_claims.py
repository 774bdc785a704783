"""What may be replaced, and the lock."""

import subprocess
import sys

import pytest

from kgfit.storage.claims import claimed
from kgfit.storage.locking import locked


def write(path, text, kind="answers", inputs=(), overwrite=False):
    with claimed(path, kind, [".csv"], inputs, overwrite) as claim, claim.writing() as partial:
        partial.write_text(text)


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out.csv", "a,b\n1,2\n")
    return tmp_path / "out.csv"


def test_an_output_replaces_its_own_kind_only(out):
    write(out, "second")
    with pytest.raises(FileExistsError, match=r"another kind.*--overwrite"):
        write(out, "third", kind="new facts")
    assert out.read_text() == "second"
    write(out, "third", kind="new facts", overwrite=True)
    assert out.read_text() == "third"


@pytest.mark.parametrize("edited", ["a,b,checked\n1,2,yes\n", "a,b\n1,3\n", "a,b\n"])
def test_an_output_that_was_edited_is_the_users(out, edited):
    out.write_text(edited)
    with pytest.raises(FileExistsError, match=r"has changed.*--overwrite"):
        write(out, "new")
    assert out.read_text() == edited


def test_an_edit_during_the_work_is_kept(out):
    with claimed(out, "answers", [".csv"], [], False) as claim:
        out.write_text("edited")
        with pytest.raises(FileExistsError), claim.writing() as partial:
            partial.write_text("new")
    assert out.read_text() == "edited"


def test_a_file_that_only_looks_like_an_output_is_the_users(out):
    (own := out.with_name("own.csv")).write_bytes(out.read_bytes())
    with pytest.raises(FileExistsError, match="--overwrite"):
        write(own, "new")


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_never_replaced(out, link):
    getattr(other := out.with_name("other.csv"), link)(out)
    for path, given in ((out, out), (out, other), (other, out)):
        with pytest.raises(FileExistsError, match="would replace the input"):
            write(path, "new", inputs=[None, given], overwrite=True)


def test_a_run_locks_others_out_until_it_is_killed(tmp_path):
    program = (
        "import pathlib, sys; from kgfit.storage.locking import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    (link := tmp_path / "link.csv").symlink_to(out := tmp_path / "out.csv")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, out], **pipes) as first:
        first.stdout.readline()
        for path in (out, link):
            with pytest.raises(OSError, match="is under way"):
                write(path, "second", overwrite=True)
        first.kill()
    with locked(out):
        pass
    assert list(tmp_path.iterdir()) == [link]
