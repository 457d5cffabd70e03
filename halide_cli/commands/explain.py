"""halide explain: one page, and figures as PDF, on what a saved model has learned."""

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
        "Show a model's high-level states, strategies, rewards and calibration on a log, as one "
        "self-contained HTML page and as PDF figures.",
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
    from halide_cli.methods.reading import read_students

    model, log = open_inputs(arguments)
    grades = None
    if arguments.students:
        grades = read_students(model, arguments.students, log, dataset_overrides(arguments))
    page = write_explanation(
        model,
        log,
        arguments.output,
        grades=grades,
        show_ids=arguments.show_ids,
        replace=arguments.overwrite,
    )
    figures = sorted(figure.name for figure in page.parent.glob("*.pdf"))
    print(f"Wrote {page}")
    print(f"Beside it: {', '.join(figures)}")
