import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from halide_cli.commands.overrides import normalise
from tests.runner.conftest import TOY


def value_of(argument, multirun=False):
    (override,) = OverridesParser.create().parse_overrides(normalise([argument], multirun=multirun))
    return list(override.sweep_iterator(lambda v: v.text)) if multirun else override.value()


@given(st.text("aé学 ,=()[]'\"\\_01.:-{}#", min_size=1, max_size=12))
def test_any_path_reaches_the_settings_as_typed(name):
    assert value_of(f"dataset.decisions=in/{name}") == f"in/{name}"


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("dataset.path=2024_01", "2024_01"),
        ("dataset.path='a,b'", "a,b"),
        ("dataset.students=null", None),
        ("dataset.columns.action=KC(Default)", "KC(Default)"),
        ("dataset.columns.student=[Anon Id, n°]", ["Anon Id", "n°"]),
        ("dataset.semesters=[007,2021.10, Été 2024,'a,b']", ["007", "2021.10", "Été 2024", "a,b"]),
        ("dataset.exclude=[10^n,hint_*,KC(Default)]", ["10^n", "hint_*", "KC(Default)"]),
        ("dataset.exclude=[]", []),
        ("test_semesters=S24,07", ["S24", "07"]),
        ("dataset.format.students.sheet=Résumé (2)", "Résumé (2)"),
        ("quality.pretest_cuts=[0.5,0.8]", [0.5, 0.8]),
    ],
)
def test_names_stay_text_and_numbers_stay_numbers(argument, value):
    assert value_of(argument) == value


def test_commas_sweep_over_files_that_exist(halide):
    both = value_of("dataset.decisions=log.csv,grades.csv", multirun=True)
    assert both == ["log.csv", "grades.csv"]


def test_awkward_paths_work_from_end_to_end(halide, monkeypatch):
    monkeypatch.setenv("HOME", str(halide.folder / "home"))
    folder = halide.folder / "home" / "Été 2024, (a=b)"
    folder.mkdir(parents=True)
    shutil.move("log.csv", folder)
    typed = f"~/{folder.name}"
    paths = (f"dataset.decisions={typed}/log.csv", f"hydra.sweep.dir={typed}/2024_01")
    result = halide("run", *TOY, *paths, "test_semesters=[S22]", "-m").ok()
    assert len(result.fits) == len(list(folder.glob("2024_01/*/metrics.csv"))) == 1


def test_flags_may_stand_anywhere_and_a_sweep_shows_every_job(halide):
    omega = "method.\N{GREEK SMALL LETTER OMEGA}=3"
    shown = halide("run", omega, "-m", "seed=4,5", "--cfg", "job").ok().out
    assert [(c["seed"], c["method"]["omega"]) for c in yaml.safe_load_all(shown)] == [
        (4, 3),
        (5, 3),
    ]
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("method=halid", ["no method named 'halid'", "halide"]),
        ("experiment=table9", ["halide_table1"]),
        ("method.nois=1", ["no such setting for method=toy", "Did you mean method.noise?"]),
        ("noise=1", ["Did you mean method.noise?"]),
        ("seed.x=1", ["no such setting"]),
        ("+extra=1", ["extra=1: there is no such setting"]),
        ("+seed=1", ["already at 'seed'"]),
        ("seed=0,1", ["Add -m"]),
        ("seed=1.5", ["seed=1.5", "integer"]),
        ("seed=${nowhere}", ["nowhere"]),
        ("seed=[1", ["Cannot read the setting"]),
        ("seed", ["key=value"]),
        ("workers=0", ["workers=0"]),
        ("train_on=future", ["'all' or 'previous'"]),
        ("test_semesters=[S21]", ["choose from F21, S22"]),
        ("dataset.decisions=absent.csv", ["absent.csv"]),
        ("method._target_=os.system", ["not a subclass"]),
        ("hydra.job.chdir=true", ["cannot be changed"]),
        ("hydra.nothing=1", ["hydra.nothing"]),
        ("hydra/launcher=joblib", ["Add -m"]),
        ("--nothing", ["--nothing"]),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(halide, setting, words):
    halide("run", *TOY, setting).refused(*words)
    assert not Path("outputs").exists()


def test_cuda_without_a_gpu_is_refused(halide, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    halide("run", *TOY, "device=cuda").refused("no CUDA GPU")


def test_commands_that_take_no_sweep_say_so(halide):
    halide("fit", *TOY, "-m", "seed=0,1").refused("one value for each setting")
    halide("seed=1").refused("not a command")


def test_own_presets_may_not_hide_behind_built_in_ones_or_be_malformed(halide):
    Path("own/method").mkdir(parents=True)
    Path("own/method/mine.yaml").write_text("name: [unclosed")
    halide("run", "--config-dir", "own", "method=mine").refused("mine.yaml")
    Path("own/method/halide.yaml").write_text("Q: 2")
    halide("run", "--config-dir", "own").refused("halide.yaml", "would be ignored")
    halide("run", "--config-dir", "absent").refused("no such folder")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("halide r", ["run", "report"]),
        ("halide run data=e_", ["data=e_plus_i"]),
        ("halide report ", []),
    ],
)
def test_shell_completion(halide, monkeypatch, line, offered):
    monkeypatch.setenv("COMP_LINE", line)
    assert halide("-sc", "query=bash").ok().out.split() == offered


def test_help_and_cfg_load_no_numerical_library():
    program = """
import sys
from halide_cli.cli import main
for words in ("--help", "run --cfg job", "run --help", "fit --help"):
    sys.argv = ["halide", *words.split()]
    main()
sys.exit(", ".join({"torch", "pandas", "sklearn", "matplotlib"} & set(sys.modules)) or None)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "simulate" in done.stdout and "halide_table1" in done.stdout
