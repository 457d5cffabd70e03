"""halide explain: the strategies and drivers that hold up in a log, and what a model learned."""

import sys

from halide_cli.commands.saved_model import (
    check_output,
    dataset_overrides,
    model_parser,
    open_inputs,
    path,
)


def main() -> None:
    parser = model_parser(
        "explain",
        "Show the strategies and drivers that hold up in a log, beside the model's high-level "
        "states, rewards and calibration: one HTML page, CSV tables and PDF figures.",
        output="DIR",
        about="the folder to write",
    )
    parser.add_argument(
        "--students",
        metavar="FILE",
        type=path,
        help="grades of the log's students; without them, gains are those of the training students",
    )
    parser.add_argument("--show-ids", action="store_true", help="name the students who are drawn")
    arguments = parser.parse_intermixed_args()
    inputs = [arguments.model, arguments.decisions, arguments.students]
    check_output(arguments.output, inputs, overwrite=arguments.overwrite)

    from halide_cli.explain.page import write_explanation
    from halide_cli.ingest.prediction_input import read_students, with_clusters

    model, log = open_inputs(arguments)
    grades, overrides = None, dataset_overrides(arguments, model)
    log = with_clusters(model, log, arguments.decisions, arguments.students, overrides)
    if arguments.students:
        grades = read_students(model, arguments.students, log, overrides, arguments.decisions)
    page = write_explanation(
        model,
        log,
        arguments.output,
        grades=grades,
        show_ids=arguments.show_ids,
        replace=arguments.overwrite,
        progress=lambda step: print(step, file=sys.stderr, flush=True),
    )
    others = [
        file.name for kind in ("csv", "pdf") for file in sorted(page.parent.glob(f"*.{kind}"))
    ]
    print(f"Wrote {page}")
    print(f"Beside it: {', '.join(others)}")
