"""halide predict: a saved model's probabilities for every decision of a log."""

from halide_cli.commands.saved_model import check_output, model_parser, open_inputs
from halide_cli.errors import InputError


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

    from halide_cli.methods.model import write_predictions
    from halide_cli.methods.reading import open_choices

    model, log = open_inputs(arguments)
    write_predictions(model.predict_log(log), output, replace=arguments.overwrite)
    origin = model.provenance
    simulated = " (simulated)" if origin.simulated else ""
    print(f"Model:     {origin.method}, trained on {', '.join(origin.semesters)}{simulated}")
    print(f"Students:  {len(log.lengths):,}")
    print(f"Decisions: {log.n_rows:,}, of which {open_choices(log):,} still to be made")
    print(f"Wrote {output}")
