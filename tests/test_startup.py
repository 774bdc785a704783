import json
import os
import subprocess
import sys

import pytest

from kgfit import startup


@pytest.mark.parametrize(
    ("variable", "configured", "has_tensorflow", "has_keras", "expected"),
    [
        (None, None, False, False, "jax"),
        (None, "tensorflow", False, False, "jax"),
        (None, "tensorflow", True, False, None),
        (None, "torch", False, False, None),
        ("torch", "tensorflow", False, False, "torch"),
        (None, "tensorflow", False, True, None),
    ],
)
def test_jax_is_chosen_only_where_keras_would_fail(
    variable, configured, has_tensorflow, has_keras, expected, tmp_path, monkeypatch
):
    environment = {"KERAS_HOME": str(tmp_path)} | ({"KERAS_BACKEND": variable} if variable else {})
    if configured:
        (tmp_path / "keras.json").write_text(json.dumps({"backend": configured}))
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        patch.setattr(sys, "modules", {"keras": None} if has_keras else {})
        patch.setattr(startup, "find_spec", lambda name: has_tensorflow or None)
        startup.choose_backend()
    assert environment.get("KERAS_BACKEND") == expected


@pytest.mark.parametrize(("variable", "expected"), [("", "jax"), ("torch", "torch")])
def test_the_command_line_takes_jax_unless_the_variable_is_set(variable, expected, tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "numpy"}))
    program = "import os, kgfit.cli as c; c.main(['--version']); print(os.environ['KERAS_BACKEND'])"
    environment = {**os.environ, "KERAS_HOME": str(tmp_path), "KERAS_BACKEND": variable}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.split()[-1] == expected


@pytest.mark.slow
def test_a_fresh_home_needs_no_setting_and_keras_loads_only_when_used(tmp_path):
    program = (
        "import sys, kgfit; kgfit.KnowledgeGraph, kgfit.KGTripletLoader;"
        "print('keras' in sys.modules, kgfit.TransE(3, 1, 2).num_nodes)"
    )
    environment = {**os.environ, "KERAS_HOME": str(tmp_path), "KERAS_BACKEND": ""}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.split() == ["False", "3"]


def test_commands_cache_compiled_programs_unless_the_user_chose_a_place(monkeypatch, tmp_path):
    for chosen, expected in (
        ({}, tmp_path / "kgfit/jax"),
        ({"JAX_COMPILATION_CACHE_DIR": "x"}, "x"),
    ):
        monkeypatch.setattr(startup.os, "environ", {"XDG_CACHE_HOME": str(tmp_path), **chosen})
        startup.cache_compiled_programs()
        assert startup.os.environ["JAX_COMPILATION_CACHE_DIR"] == str(expected)
