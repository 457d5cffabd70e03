"""halide trial: how much each policy teaches, measured on fresh simulated students."""

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.commands.model_list import check_folder, load_models, models_parser, split_words
from halide_cli.errors import InputError

_STUDENTS, _FEWEST, _MOST = 4000, 30, 200_000


def main() -> None:
    parser = models_parser(
        "trial",
        "Let fresh simulated students follow each model, uniformly random actions, and always one "
        "action, and measure what they learn.",
        "any saved models of a simulated tutor, and that tutor: dataset=simulated (the default) "
        "or dataset=planted, with its settings",
        "halide trial my_model dataset=planted --output trial",
    )
    add = parser.add_argument
    add("--students", metavar="N", type=int, default=_STUDENTS, help="default: %(default)s")
    add("--seed", metavar="N", type=int, default=0, help="draws other students")
    arguments = parser.parse_intermixed_args()
    if not _FEWEST <= arguments.students <= _MOST:
        raise InputError(f"--students {arguments.students}: give {_FEWEST} to {_MOST:,}.")
    if arguments.seed < 0:
        raise InputError(f"--seed {arguments.seed}: give 0 or more.")
    names, settings = split_words(arguments.words)
    config = dataset_node(settings, "simulated", arguments.config_dir)
    check_folder(arguments, names)

    from halide_cli.commands.display import plain_console
    from halide_cli.commands.report import print_grid
    from halide_cli.report.trial_page import trial_grid, trial_lead, trial_summary, write_trial
    from halide_cli.report.value_parts import terms
    from halide_cli.value.trial import run_trial

    trial = run_trial(config, load_models(names, arguments), arguments.students, arguments.seed)
    written = write_trial(trial, arguments.output)
    console = plain_console()
    console.print(trial_summary(trial).text, style="bold")
    console.print(f"\n{trial_lead(trial)} {terms('NLG')}")
    print_grid(trial_grid(trial), console)
    console.print(f"\nWrote {written}, with values.csv")
