import subprocess
import sys

import pytest

import labelworth as lw
from labelworth.cli import COMMANDS, main
from tests.project.samples import make_project


def loaded_after(code):
    script = f"import sys\n{code}\nprint('\\n', *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    return set(output.splitlines()[-1].split())


def test_the_library_loads_no_ui_plotting_or_scikit_learn():
    code = (
        "import labelworth as lw, labelworth.coopt; lw.open, lw.simulate\n"
        "lw.Learner([['a']], task='tagging', labels=['X', 'Y']).query()"
    )
    assert not loaded_after(code) & {"textual", "matplotlib", "sklearn", "labelworth_tui"}


def test_help_loads_nothing_heavy():
    heavy = {"numpy", "rich", "dataclasses"}
    assert not loaded_after("from labelworth.cli import main; main([])") & heavy


def test_opening_a_project_loads_no_model(tmp_path):
    make_project(tmp_path / "p").close()
    code = f"import labelworth as lw; lw.open({str(tmp_path / 'p')!r}).settings"
    assert not loaded_after(code) & {"scipy", "joblib", "onnxruntime"}


def test_the_encoders_runtime_is_told_to_keep_quiet_before_it_starts(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = (
        "import os, sys\n"
        "def watch(event, details):\n"
        "    if event == 'import' and details[0] == 'onnxruntime':\n"
        "        print(os.environ['ORT_DISABLE_TELEMETRY'])\n"
        "sys.addaudithook(watch)\n"
        "import labelworth.features.encoders.onnx.network"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1"]


def test_every_public_name_resolves():
    assert all(getattr(lw, name).__doc__ for name in lw.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    assert f"usage: labelworth {command}" in capsys.readouterr().out


def test_files_may_follow_options(tmp_path):
    (tmp_path / "a.txt").write_text("Dogs bark.\n")
    assert main(["init", str(tmp_path / "p"), "--task", "tagging", str(tmp_path / "a.txt")]) == 0
    assert len(lw.open(tmp_path / "p").learner) == 1
