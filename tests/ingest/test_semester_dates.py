"""Semesters go by their dates, or the user is asked."""

import numpy as np
import pandas as pd
import pytest

from halide_cli.data.findings import Findings
from halide_cli.ingest.tables.semesters import require_order, semester_dates


def order(starts, given=None, as_numbers=lambda times: times):
    days = pd.to_timedelta(np.arange(90), "D")
    times = np.concatenate([(pd.Timestamp(start) + days).to_numpy() for start in starts.values()])
    labels = pd.Series(np.repeat(list(starts), 90), dtype="category")
    findings = Findings()
    dates = semester_dates(labels, as_numbers(times))
    return require_order(list(starts), given, "log.csv", dates, findings), findings.all


ACADEMIC = {"2023 Fall": "2022-09-01", "2023 Spring": "2023-02-01", "2024 Fall": "2023-09-01"}


@pytest.mark.parametrize("unit", [None, "s", "ms"])
def test_dates_overrule_labels(unit):
    def numbers(times):
        return times.astype(f"datetime64[{unit}]").astype(float) if unit else times

    ordered, [note] = order(ACADEMIC, as_numbers=numbers)
    assert ordered == tuple(ACADEMIC)
    assert "not of their labels" in note.message


def test_dates_order_labels_that_say_nothing():
    assert order({"pilot": "2022-09-01", "main": "2023-09-01"})[0] == ("pilot", "main")


def test_times_that_are_no_dates_leave_the_labels_in_charge():
    ordered, findings = order(ACADEMIC, as_numbers=lambda times: np.arange(len(times), dtype=float))
    assert (ordered, findings) == (("2023 Spring", "2023 Fall", "2024 Fall"), [])


@pytest.mark.parametrize(
    "starts",
    [{"pilot": "2022-09-01", "main": "2022-09-10"}, {**ACADEMIC, "2023 Summer": "2023-02-10"}],
)
def test_dates_that_overlap_settle_nothing(starts):
    question = order(starts)[1][0]
    assert (question.level, "dataset.semesters=[" in question.message) == ("question", True)


def test_a_given_order_that_the_dates_contradict_is_asked_of():
    [question] = order(ACADEMIC, ["2023 Spring", "2023 Fall"])[1]
    assert question.level == "question"
    assert "dataset.semesters=['2023 Fall','2023 Spring']" in question.message
