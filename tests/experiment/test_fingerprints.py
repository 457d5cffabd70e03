"""Which edits to the code make a finished job stale."""

import re
import sys
from importlib import metadata

import pytest

from halide_cli.experiment import fingerprints


@pytest.mark.parametrize(
    ("name", "text", "counts"),
    [
        ("methods/new.py", "def f():\n    return 2", True),
        ("methods/new.py", "def f():\n    return 1.0", True),
        ("methods/new.py", "def f():\n    return True", True),
        ("methods/new.py", '"""Why."""\n\n# so\ndef f(\n):\n    "How."\n    return (1)', False),
        ("brand_new/module.py", "x = 0", True),
        ("ingest/cells/numbers.py", "x = 0", True),
        ("evaluation/metrics.py", "x = 0", True),
        ("experiment/fits.py", "x = 0", True),
        ("report/table.py", "x = 0", False),
        ("explain/page.py", "x = 0", False),
        ("service/guard.py", "x = 0", False),
        ("ingest/drafting/draft.py", "x = 0", False),
        ("commands/run.py", "x = 0", False),
        ("evaluation/significance.py", "x = 0", False),
    ],
)
def test_only_code_that_reads_fits_or_scores_counts(tmp_path, monkeypatch, name, text, counts):
    def fingerprint_with(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return fingerprints.code_fingerprint.__wrapped__()

    monkeypatch.setattr(fingerprints, "PACKAGE", tmp_path)
    before = fingerprint_with("methods/new.py", "def f():\n    return 1")
    assert (fingerprint_with(name, text) != before) == counts


def test_fitted_code_imports_nothing_that_the_fingerprint_leaves_out():
    package, left_out = fingerprints.PACKAGE, fingerprints.NO_SAY_IN_RESULTS
    imported = {
        f"{module.replace('.', '/')}.py"
        for path in package.rglob("*.py")
        if not left_out.fullmatch(path.relative_to(package).as_posix())
        for module in re.findall(r"from halide_cli\.([\w.]+) import", path.read_text("utf-8"))
    }
    # Where results are written, and what a job's key covers when value=true.
    harmless = {"files.py", "evaluation/record.py", "value/runs.py"}
    assert set(filter(left_out.fullmatch, imported)) <= harmless


def test_every_library_that_fitted_code_imports_counts_by_its_version():
    package, owners = fingerprints.PACKAGE, metadata.packages_distributions()
    imported = {
        distribution.lower().replace("_", "-")
        for path in package.rglob("*.py")
        if not fingerprints.NO_SAY_IN_RESULTS.fullmatch(path.relative_to(package).as_posix())
        for module in fingerprints._imports(path.read_bytes()) - {"halide_cli"}
        for distribution in owners.get(module, ())
    }
    assert {"lightgbm", "torch", "scikit-learn"} <= imported
    # The cache's lock, and the part of pydantic whose version pydantic pins.
    assert imported - fingerprints.libraries().keys() <= {"filelock", "pydantic-core"}


@pytest.mark.parametrize(
    ("library", "counts"), [("lightgbm", True), ("a-new-one", True), ("matplotlib", False)]
)
def test_an_upgrade_makes_results_stale(tmp_path, monkeypatch, library, counts):
    required = [*metadata.requires("halide-cli"), "a-new-one>=1"]
    monkeypatch.setattr(metadata, "requires", lambda name: required)
    monkeypatch.setattr(fingerprints, "libraries", fingerprints.libraries.__wrapped__)
    monkeypatch.setattr(fingerprints, "PACKAGE", tmp_path)
    monkeypatch.setattr(fingerprints, "PYPROJECT", tmp_path / "absent")  # as in a wheel
    monkeypatch.setattr(metadata, "version", lambda name: "1")
    before = fingerprints.code_fingerprint.__wrapped__()
    monkeypatch.setattr(metadata, "version", lambda name: "2" if name == library else "1")
    assert (fingerprints.code_fingerprint.__wrapped__() != before) == counts


def test_a_custom_method_s_fingerprint_follows_the_files_that_it_imports(tmp_path, monkeypatch):
    (tmp_path / "own_method.py").write_text("from own_helper import RATE\nclass Own: ...")
    (tmp_path / "own_helper.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    own = __import__("own_method").Own
    first = fingerprints.custom_code_fingerprint(own)
    (tmp_path / "unrelated.py").write_text("")
    assert fingerprints.custom_code_fingerprint(own) == first
    (tmp_path / "own_helper.py").write_text("RATE = 2")
    assert fingerprints.custom_code_fingerprint(own) != first
    del sys.modules["own_method"], sys.modules["own_helper"]


def test_a_custom_package_s_fingerprint_follows_imports_to_any_folder(tmp_path, monkeypatch):
    files = {
        "here/lab/__init__.py": "class Own: ...",
        "here/lab/fitting.py": "def fit():\n    import lab_tools, not_installed, yaml",
        "there/lab_tools/__init__.py": "from lab_rates import RATE",
        "there/lab_rates.py": "RATE = 1",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for folder in ("here", "there"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    own = __import__("lab").Own
    seen = [fingerprints.custom_code_fingerprint(own)]
    for text in ("RATE = 1  # per step", "RATE = 2"):
        (tmp_path / "there/lab_rates.py").write_text(text)
        seen.append(fingerprints.custom_code_fingerprint(own))
    monkeypatch.setattr(fingerprints, "_installed_versions", lambda name: ["99"])
    assert seen[0] == seen[1] != seen[2] != fingerprints.custom_code_fingerprint(own)
    del sys.modules["lab"]


def test_a_folder_that_is_twice_on_the_path_counts_once(tmp_path, monkeypatch):
    (tmp_path / "loose_files").mkdir()
    (tmp_path / "loose_files/rates.py").write_text("RATE = 1")
    (tmp_path / "loose_method.py").write_text("class Own:\n    def fit(self): import loose_files")
    monkeypatch.syspath_prepend(tmp_path)
    own = __import__("loose_method").Own
    once = fingerprints.custom_code_fingerprint(own)
    monkeypatch.syspath_prepend(tmp_path)
    assert fingerprints.custom_code_fingerprint(own) == once
    del sys.modules["loose_method"]
