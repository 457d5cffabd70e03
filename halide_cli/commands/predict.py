"""halide predict: a saved model's probabilities for every decision of a log."""

import sys
from collections.abc import Sequence
from math import isnan
from typing import TYPE_CHECKING

from halide_cli.commands.saved_model import check_output, model_parser, open_inputs
from halide_cli.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SCORES = {"accuracy": "accuracy", "f1": "F1", "auc": "AUC", "log_loss": "log loss"}


def main() -> None:
    parser = model_parser(
        "predict",
        "Give each action's probability at every decision, from the past alone. Leave the action "
        "of a student's last row empty to predict a choice that is still to be made.",
        output="FILE",
        about="the CSV file to write",
    )
    arguments = parser.parse_intermixed_args()
    output = arguments.output
    if output.is_dir() or output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise InputError(f"--output {output} must name a CSV file, such as predictions.csv.")
    check_output(output, [arguments.model, arguments.decisions], overwrite=arguments.overwrite)

    from halide_cli.ingest.prediction_input import open_choices
    from halide_cli.model.fitted import write_predictions
    from halide_cli.service.description import description_of, taken_column

    # A served log is not laid out as the export that the model was trained on.
    if not arguments.settings and (description := description_of(arguments.decisions)):
        arguments.settings = [f"dataset={description}"]
        if taken := taken_column(description):  # the served model followed what students did
            arguments.settings.append(f"dataset.columns.action={taken}")
        print(f"note: reading the log as {description} describes it.", file=sys.stderr)
    model, log = open_inputs(arguments)
    predictions = model.predict_log(log)
    write_predictions(predictions, output, replace=arguments.overwrite)
    origin = model.provenance
    simulated = " (simulated)" if origin.simulated else ""
    print(f"Model:     {origin.method}, trained on {', '.join(origin.semesters)}{simulated}")
    print(f"Students:  {len(log.lengths):,}")
    print(f"Decisions: {log.n_rows:,}, of which {open_choices(log):,} still to be made")
    _print_scores(predictions, model.actions)
    print(f"Wrote {output}")


def _print_scores(predictions: "pd.DataFrame", actions: Sequence[str]) -> None:
    """Over the rows whose action the model has a probability for, if there are any."""
    from halide_cli.evaluation.metrics import score

    taken = predictions["action"].map({name: index for index, name in enumerate(actions)}).dropna()
    if taken.empty:
        return
    probabilities = predictions.loc[taken.index, [f"p_{name}" for name in actions]]
    scores = score(taken.to_numpy(int), probabilities.to_numpy())
    shown = (f"{name} {scores[key]:.3f}" for key, name in _SCORES.items() if not isnan(scores[key]))
    print(f"Scores:    {', '.join(shown)}")
    print(f"           causal, on the {len(taken):,} decisions with one of the model's actions")
