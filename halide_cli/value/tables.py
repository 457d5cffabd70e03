"""An assessment as the tables that are written to files."""

import numpy as np
import pandas as pd

from halide_cli.value.assessment import ESTIMATORS, Assessment
from halide_cli.value.study import Estimate
from halide_cli.value.subgroups import Subgroups

VALUES_FILE = "values.csv"
DIFFERENCES_FILE = "differences.csv"
ESTIMATORS_FILE = "estimators.csv"
FLOW_FILE = "flow.csv"
SUBGROUPS_FILE = "subgroups.csv"
SUBGROUP_TESTS_FILE = "subgroup_tests.csv"


def values_table(assessment: Assessment, basis: str) -> pd.DataFrame:
    """One row for each policy. `basis` is where the propensities come from."""
    benchmark, rows = assessment.benchmark, []
    for name, value in assessment.policies.items():
        level, plan = _interval(value.value), value.plan
        bounded = value.estimate and any(value.estimate.slack)
        bounds = value.estimate.bounds if value.estimate and bounded else (np.nan, np.nan)
        rows.append(
            {
                "policy": name,
                "value": level["gain"],
                **_interval(value.estimate),
                "effective_students": value.effective_students,
                "verdict": value.verdict,
                "p_value": value.p_value,
                "chances": basis,
                "hidden_strength": value.erased_by,
                "feature_strength": benchmark.strength if benchmark else np.nan,
                "students_needed": plan and plan.students,
                "gain_sought": plan.gain if plan else np.nan,
                "reason": value.reason,
                "value_low": level["low"],
                "value_high": level["high"],
                "lower_bound": bounds[0],
                "upper_bound": bounds[1],
                "design_needed": plan.design if plan else "",
                "clusters_needed": plan and plan.clusters,
            }
        )
    return pd.DataFrame(rows).astype({"students_needed": "Int64", "clusters_needed": "Int64"})


def differences_table(assessment: Assessment) -> pd.DataFrame:
    """One row for each pair of policies that have estimates, the higher first."""
    rows = [
        (*pair, *_interval(judged.estimate).values(), judged.verdict, judged.p_value)
        for pair, judged in assessment.differences.items()
    ]
    columns = ["policy", "other", "difference", "low", "high", "verdict", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def estimators_table(assessment: Assessment) -> pd.DataFrame:
    """One row for each policy that has a gain, and each estimator. A withheld one's is empty."""
    rows = []
    for name, value in assessment.policies.items():
        for estimator in ESTIMATORS if value.estimates else ():
            estimate = value.estimates.get(estimator)
            effective = estimate.effective_students if estimate else np.nan
            rows.append((name, estimator, *_interval(estimate).values(), effective))
    columns = ["policy", "estimator", "gain", "low", "high", "effective_students"]
    return pd.DataFrame(rows, columns=columns)


def subgroups_table(subgroups: Subgroups, basis: str) -> pd.DataFrame:
    """`group`, then the columns of the values' table."""
    tables = {name: values_table(group, basis) for name, group in subgroups.groups.items()}
    return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)


def _interval(estimate: Estimate | None) -> dict[str, float]:
    numbers = (estimate.gain, *estimate.interval) if estimate else (np.nan,) * 3
    return dict(zip(("gain", "low", "high"), numbers, strict=True))
