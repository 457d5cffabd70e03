"""The YAML file beside a server's log, which says how to read it."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

from halide_cli.data.cells import loose, tidy
from halide_cli.data.findings import listing
from halide_cli.ingest.cells.columns import GRADES
from halide_cli.service.records import Served
from halide_cli.service.survey import Survey

ROLES = ("student", "time", "action", "propensity")
TAKEN, EXCLUDED = "taken", "excluded_actions"
POLICY, WEIGHTS = "policy", "arm_weights"
_SIGNATURE = "# Written by `halide log`"
_HEADING = """\
{signature}: the choices of {policies}.
# Use it as dataset=THIS_FILE, and name the grades with `students: grades.csv` here,
# or with dataset.students=grades.csv.
"""


def describe(
    served: Served, log: Path, roles: dict[str, str], outcomes: dict[str, str], survey: Survey
) -> str:
    worded, columns = survey.worded, {role: roles.get(role) for role in ROLES}
    unused = [roles[role] for role in (TAKEN, POLICY) if role in roles]
    if survey.incomplete and columns["propensity"]:
        unused.append(roles["propensity"])
        columns["propensity"] = None
    # Text that the model never read may be anything, such as a student's own words.
    unread = [outcomes[name] for name in sorted(worded.difference(served.outcomes))]
    results = [name for name in outcomes.values() if loose(name) not in GRADES]
    settings = {
        "decisions": log.name,
        "columns": {
            **columns,
            "excluded": roles.get(EXCLUDED),
            "cluster": roles["cluster"] if survey.clustered else None,
            **{role: roles.get(role) for role in ("arm", "arm_chance", WEIGHTS)},
            "semester": "semester",
            "day": None,
            "order": None,
        },
        "categorical": [*served.categorical, *sorted(worded.intersection(served.outcomes))],
        "exclude": [*unused, *unread],
        "history": {"outcomes": [name for name in results if name not in unread]},
        "features": served.features,  # each was sent before the draw
        "time_of": "offer",
        "ties": "file_order",
        "checks": {"repeats": "keep", "order": "keep"},
        "decimal": "point",
        # A model would otherwise read this log as it read the raw export that it was trained on.
        **{"keep": None, "actions": None, "merge": [], "missing": []},
        "format": {"decisions": {"header": None}},
    }
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    # An action's name may hold a line break, which would end the comment.
    policies = listing(sorted(map(tidy, set().union(*survey.policies.values()))))
    heading = _HEADING.format(signature=_SIGNATURE, policies=policies)
    return f"{heading}defaults: [table, _self_]\n{body}"


def description_of(log: Path) -> Path | None:
    """The YAML file that `halide log` wrote beside this log, if it did."""
    with suppress(OSError, ValueError):
        description = log.with_suffix(".yaml")
        if log.suffix.lower() == ".csv" and _SIGNATURE.encode() in description.read_bytes():
            return description
    return None


def taken_column(description: Path) -> str | None:
    """The column that holds what students took, if the log that this describes holds offers."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        settings = yaml.safe_load(description.read_bytes())
        if "excluded" in settings["columns"] and re.fullmatch(
            f"(log_)*{TAKEN}", name := settings["exclude"][0]
        ):
            return name
    return None
