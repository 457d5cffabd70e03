"""What has changed between two runs, in words, for the user who expected a result to be reused."""

from halide_cli.data.findings import listing
from halide_cli.dotted import leaves
from halide_cli.evaluation.record import RunRecord
from halide_cli.experiment.fingerprints import libraries

# Where the data is and how the work is shared out decide no result.
_NO_SAY = (
    "workers",
    "groups",
    "experiment",
    "dataset.decisions",
    "dataset.students",
    "dataset.path",
)


def changes(earlier: RunRecord, now: RunRecord) -> str:
    """A clause, such as "the data changed", for two runs whose keys differ."""
    found = []
    if earlier.dataset != now.dataset:
        found.append("the data changed")
    before, after = dict(leaves(earlier.config)), dict(leaves(now.config))
    keys = [key for key in after if before.get(key, after[key]) != after[key]]
    if keys := [key for key in keys if not key.startswith(_NO_SAY)]:
        found.append(f"settings changed ({listing(keys)})")
    upgrades = [
        f"{name} went from {earlier.versions[name]} to {now.versions[name]}"
        for name in ("python", *libraries())
        if earlier.versions.get(name, now.versions[name]) != now.versions[name]
    ]
    if earlier.code != now.code:
        found += upgrades or ["halide's code that reads, fits or scores changed"]
    if earlier.custom_code != now.custom_code and earlier.custom_code:
        found.append("the code of your own method changed")
    return " and ".join(found) or "what the run has to compute changed, such as its validation"
