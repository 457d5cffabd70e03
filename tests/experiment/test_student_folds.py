from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.commands.hydra.session import open_app
from halide_cli.data.log import Log
from halide_cli.evaluation.folds import deal
from halide_cli.evaluation.record import read_record
from halide_cli.experiment.jobs import Sources, prepare
from halide_cli.experiment.recipe import split
from tests.experiment.conftest import STEPS, STUDENTS, TOY, edit, write_course


def run(halide, folder, *words):
    return halide("run", *TOY, "folds=students", f"hydra.run.dir={folder}", *words)


def everyone_comes_back():
    def drop_semester_from_id(table):
        table["student"] = table.student.str.partition("-")[2]

    edit("log.csv", drop_semester_from_id)
    edit("grades.csv", drop_semester_from_id)


def log_of(keys):
    rows, none = np.zeros(len(keys)), pd.DataFrame(index=range(len(keys)))
    return Log(np.ones(len(keys), int), keys.reset_index(drop=True), rows, rows, rows, none, none)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.text("ab1é", max_size=3), st.sampled_from("XYZ")), unique=True),
    st.integers(2, 5),
)
def test_the_deal_is_even_keeps_a_person_together_and_ignores_order(pairs, n_folds):
    pairs += [(f"extra{n}", "X") for n in range(n_folds)]
    keys = pd.DataFrame(pairs, columns=["student", "semester"])
    shares = deal(log_of(keys), n_folds)
    assert (shares.groupby(keys.student).nunique() == 1).all()
    sizes = keys.student.groupby(shares).nunique()
    assert len(sizes) == n_folds and sizes.max() - sizes.min() <= 1
    assert deal(log_of(keys[::-1]), n_folds).tolist() == shares.tolist()[::-1]


def test_a_person_stays_together_however_each_year_s_export_spells_the_id():
    spellings = {"S21": "{}", "S22": "00{}", "S23": "{}.0"}
    pairs = [(form.format(n), term) for n in range(101) for term, form in spellings.items()]
    pairs += [(f"{u}{n}", term) for n in range(20) for u, term in (("u", "S21"), ("U", "S22"))]
    shares = deal(log_of(pd.DataFrame(pairs, columns=["student", "semester"])), 5).to_numpy()
    numbered, lettered = shares[:303].reshape(-1, 3), shares[303:].reshape(-1, 2)
    assert (numbered == numbered[:, :1]).all() and (lettered == lettered[:, :1]).all()
    assert sorted(pd.Series([*numbered[:, 0], *lettered[:, 0]]).value_counts()) == [24] * 4 + [25]


def test_one_cohort_is_refused_with_the_remedy_and_then_tested_once(halide):
    write_course(halide.folder, ["S21"])
    halide("run", *TOY).refused("folds=students")
    result = run(halide, "out").ok()
    assert "not temporal" in result.out
    assert sorted(fit[0] for fit in result.fits) == [9, 9, 10, 10, 10]
    predictions = pd.read_csv("out/predictions.csv")
    assert len(predictions) == STUDENTS * STEPS
    assert not predictions.duplicated(["student", "time"]).any()
    record = read_record(Path("out"))
    assert not record.temporal and set(record.planned) == set(predictions.fold)
    assert set(pd.read_csv("out/metrics.csv").test_semester) == set(record.planned)
    run(halide, "other", "seed=1", "method=majority").ok()
    assert pd.read_csv("other/predictions.csv")[["student", "fold"]].equals(
        predictions[["student", "fold"]]
    )


@pytest.mark.parametrize("n_folds", [2, 4])
def test_no_person_is_on_both_sides_and_validation_never_sees_a_test_student(halide, n_folds):
    everyone_comes_back()
    words = [*TOY, "folds=students", f"n_folds={n_folds}", "validation=true"]
    for tested in range(1, n_folds + 1):
        with open_app([*words, f"test_semesters=fold{tested}"]) as app:
            (job,), _ = prepare(app.plan.jobs, sources := Sources())
        dataset = sources.of(job.recipe).dataset
        (training, test), (inner, held_out) = (
            [set(dataset.log.keys.student[side]) for side in split(dataset, fold, job.recipe)]
            for fold in job.fits
        )
        assert len(training) + len(test) == STUDENTS and training.isdisjoint(test)
        assert inner and held_out and inner.isdisjoint(held_out) and inner | held_out == training


def test_what_cannot_be_dealt_is_refused(halide):
    run(halide, "out", "n_folds=1").refused("n_folds=1")
    run(halide, "out", "n_folds=37").refused("the data has 36")
    run(halide, "out", "train_on=previous").refused("folds=semesters")
    run(halide, "out", "test_semesters=S22").refused("fold1, fold2")


def test_value_covers_every_test_student_and_needs_an_outcome(halide):
    run(halide, "none", "value=true", "dataset.graded=false").refused()
    run(halide, "out", "value=true", "n_folds=2").ok()
    values = pd.read_csv("out/values.csv")
    assert set(values.semester) == {"pooled", "fold1", "fold2"}
    assert np.isin(["toy", "uniform", "always:ask"], values.policy).all()
    assert "values.csv" in read_record(Path("out")).checksums


def test_sections_need_an_order_only_where_it_is_used(halide):
    write_course(halide.folder, ["beta", "alpha"])
    halide("run", *TOY).refused("which came first", "folds=students")
    run(halide, "out", "first_semesters=1").refused("which came first")
    halide("run", "-m", *TOY, "folds=students,semesters").refused("which came first")
    assert "alphabet" in halide("check", *TOY, "folds=students").ok().out
    run(halide, "out", "n_folds=2").ok()
    assert len(pd.read_csv("out/predictions.csv")) == 2 * STUDENTS * STEPS
