import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.commands.hydra.app import dataset_node, without_hydra
from halide_cli.commands.hydra.overrides import Setting, in_hydra_s_grammar, read_argument
from halide_cli.commands.hydra.session import open_app
from halide_cli.errors import InputError
from halide_cli.settings import preset_names
from tests.experiment.conftest import TOY


def value_of(argument, multirun=False):
    values = [setting.value for setting in read_argument(argument, sweeps=multirun)]
    return values if multirun else values[0]


def by_hydra(line):
    return OverridesParser.create().parse_overrides([line])[0].value()


@given(
    st.from_regex(
        r"-?[0-9]{1,3}(\.[0-9]{1,2})?|[a-eE_0-9]{1,3}|(?i:null|true|inf|nan)x?",
        fullmatch=True,
        alphabet=st.characters(codec="ascii"),
    )
)
@settings(max_examples=200)
def test_a_plain_value_means_what_it_does_to_hydra(text):
    assert repr(in_hydra_s_grammar(text)) == repr([by_hydra(f"key={text}")])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("aé 1,'\"\\=[nul")


@given(SCALARS | st.lists(SCALARS) | st.dictionaries(st.sampled_from("ab"), SCALARS))
@settings(max_examples=200)
def test_a_setting_is_written_so_that_hydra_reads_the_same_value(value):
    assert repr(by_hydra(str(Setting("key", value)))) == repr(value)


@pytest.mark.parametrize(
    "words",
    [
        *(
            [f"{group}={name}"]
            for group in ("method", "data", "dataset")
            for name in preset_names(group)
        ),
        ["method.ticc={beta:2}", "seed=3", "dataset.sizes={A:4}", "test_semesters=A,B"],
        ["dataset=xapi", "dataset.keep.Day={from:1}", "dataset.columns.time=", "quality=default"],
    ],
    ids=" ".join,
)
def test_built_in_presets_are_the_same_with_and_without_hydra(words):
    with open_app(words) as app:
        assert repr(without_hydra(words)) == repr(app.plan.jobs[0].config)


@pytest.mark.parametrize(
    "word", ["--help", "+x=1", "method=mine", "experiment=references", "seed=${n_folds}"]
)
def test_all_else_is_left_to_hydra(word):
    assert without_hydra([word]) is None


def test_hydra_s_own_flags_and_sweeps(halide):
    def shown(*words):
        return halide("run", *words).ok().out

    assert yaml.safe_load(shown("method.Q=4", "--cfg", "job", "-p", "method"))["Q"] == 4
    named = ("hydra.run.dir=out/${method.name}/${hydra.job.override_dirname}", "seed=2")
    assert yaml.safe_load(shown(*named, "-c", "hydra", "--resolve"))["run"] == {
        "dir": "out/halide/seed=2"
    }
    assert "wide_toy" in shown(*TOY, "--help")
    # These two set up logging for their whole process.
    assert "--config-name" in halide.in_new_process("run", "--hydra-help").ok().out
    assert "parts/energy" in halide.in_new_process("run", "--info", "defaults").ok().out
    jobs = yaml.safe_load_all(shown("-m", "method=glob(themes*)", "seed=range(2)", "-c", "job"))
    assert [(job["method"]["name"], job["seed"]) for job in jobs] == [
        (name, seed) for name in ("themes", "themes0", "themes1") for seed in (0, 1)
    ]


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
        ("dataset.format.decisions.header=[007,Day]", ["007", "Day"]),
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
        ("experiment=null", ["name a preset"]),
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


RAW_EXPORT = """
defaults: [platform, _self_]
decisions: ["a_{semester}.csv", ~/b*.csv]
students: grades {any name}.csv
semesters: [2021.10, 007]
columns: {student: [Anon Id, 007], time: null}
history: {lags: 3}
merge: [Step (1), n°, '${x}', 'a\\${']
actions:
  z. last: ["*a, b*", 'say "x"', '[1]', 'a\\\\b', "it's"]
  007: 学${
keep:
  KC [x].y: {from: 1.10, to: "2024-01-01 10:00"}
"""


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/me")
    Path("own/dataset").mkdir(parents=True)
    Path("own/dataset/platform.yaml").write_text(
        "defaults: [table, _self_]\nactions: {old: [x], '007': [y]}"
    )
    Path("own/course.yaml").write_text(RAW_EXPORT, encoding="utf-8")
    return lambda *words: dataset_node(words, config_dir=Path("own"))


def test_a_file_s_lists_paths_and_mappings_arrive_as_written(node):
    read = node("dataset=own/course.yaml")
    assert read["decisions"] == ["own/a_{semester}.csv", "/home/me/b*.csv"]
    assert read["students"] == "own/grades {any name}.csv"
    assert (read["semesters"], read["merge"]) == (
        ["2021.10", "007"],
        ["Step (1)", "n°", "${x}", "a\\${"],
    )
    assert (read["columns"]["student"], read["columns"]["time"]) == (["Anon Id", "007"], None)
    assert read["history"]["lags"] == 3
    assert list(read["actions"].items()) == [
        ("z. last", ["*a, b*", 'say "x"', "[1]", "a\\\\b", "it's"]),
        ("007", "学${"),
    ]
    assert read["keep"] == {"KC [x].y": {"from": "1.10", "to": "2024-01-01 10:00"}}


def test_a_preset_by_name_also_replaces_its_parent_s_mapping(node):
    Path("own/dataset/mine.yaml").write_text("defaults: [platform, _self_]\nactions: {new: [z]}")
    assert node("dataset=mine")["actions"] == {"new": ["z"]}


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("keep.Day={from:1,to:60}", {"Day": {"from": "1", "to": "60"}}),
        ("keep.é a.b={ from: 2024-01-01 10:00 }", {"é a.b": {"from": "2024-01-01 10:00"}}),
        ("keep={Kind:[Quiz: *, 'a,b'], n:007}", {"Kind": ["Quiz: *", "a,b"], "n": "007"}),
        ("actions.read=[*é*]", {"old": ["x"], "007": ["y"], "read": ["*é*"]}),
        ("actions.old=null", {"007": ["y"]}),
        ("actions={b:[x],a:y}", {"b": ["x"], "a": "y"}),
        ("actions=null", None),
        ("decisions=logs/{semester}/*.csv", "logs/{semester}/*.csv"),
        ("decisions={student}.csv", "{student}.csv"),
        ("decisions=[~/a b.csv, {semester}.csv]", ["/home/me/a b.csv", "{semester}.csv"]),
    ],
)
def test_mappings_and_patterns_on_the_command_line(node, word, value):
    read = node("dataset=platform", f"dataset.{word}")[re.match(r"\w+", word)[0]]
    assert repr(read) == repr(value)  # in the same order


def test_the_command_line_edits_a_file_s_mapping_wherever_it_stands(node):
    actions = node("dataset.actions.007=[x]", "dataset=own/course.yaml")["actions"]
    assert (list(actions), actions["007"]) == (["z. last", "007"], ["x"])
    with pytest.raises(InputError, match="Cannot read the setting"):
        node("dataset=platform", "dataset.keep.Day={from:1")


def test_one_file_serves_fit_and_predict_and_an_entry_adds_to_the_model_s_mapping(halide):
    Path("course.yaml").write_text(
        "decisions: log.csv\nstudents: grades.csv\nactions: {v1.0: [a*], other: [read]}\n"
        "features: [x, y]"
    )
    halide("fit", "dataset=course.yaml", "method=majority", "hydra.run.dir=fitted").ok()

    def predicted(*words):
        halide("predict", "fitted", "log.csv", "-o", "out.csv", "--overwrite", *words).ok()
        return pd.read_csv("out.csv").action.value_counts().to_dict()

    taken = pd.read_csv("log.csv").action.value_counts()
    expected = {"v1.0": taken["ask"], "other": taken["read"]}
    assert predicted() == predicted("dataset=course.yaml") == expected
    widened = expected | {"other": taken["read"] + taken["solve"]}
    assert predicted("dataset.actions.other=[read,solve]") == widened


def test_predict_takes_a_quoted_pattern_and_never_replaces_one_of_its_files(halide):
    halide("fit", *TOY, "hydra.run.dir=out").ok()
    for semester, rows in pd.read_csv("log.csv").groupby("semester"):
        rows.to_csv(f"log_{semester}.csv", index=False)
    predict = ("predict", "out/model")
    halide(*predict, "log_F21.csv", "log_S21.csv", "-o", "p.csv").refused("log_S21.csv", "quote")
    halide(*predict, "log_*.csv", "-o", "log_S21.csv", "--overwrite").refused("would replace")
    halide(*predict, "log_*.csv", "-o", "p.csv").ok()
    assert len(pd.read_csv("p.csv")) == len(pd.read_csv("log.csv"))
