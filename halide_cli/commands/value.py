"""halide value: how much each policy would teach, estimated from a log."""

from dataclasses import replace

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.commands.model_list import (
    check_folder,
    files_of,
    load_models,
    models_parser,
    split_words,
)


def main() -> None:
    parser = models_parser(
        "value",
        "Estimate from a log how much students would learn under each model, under uniformly "
        "random actions, and under always one action.",
        "any saved models that were trained on other students, and the log: dataset=course.yaml, "
        "dataset.decisions=log.csv or dataset=planted",
        "halide value my_model dataset.decisions=log.csv dataset.students=grades.csv -o values",
    )
    parser.add_argument("--by", metavar="COLUMN", help="also give the gain of each group in it")
    arguments = parser.parse_intermixed_args()
    names, settings = split_words(arguments.words)
    own_log = any(word.startswith("dataset.decisions=") for word in settings)
    config = dataset_node(settings, "table" if own_log else "simulated", arguments.config_dir)
    check_folder(arguments, [*names, *files_of(config)])

    from halide_cli.commands.display import plain_console, print_warnings
    from halide_cli.commands.report import print_grid
    from halide_cli.ingest.settings import table_settings
    from halide_cli.ingest.sources import load_dataset
    from halide_cli.report.arms_page import ArmsPage
    from halide_cli.report.value_page import ValuePage
    from halide_cli.value.arms import ArmComparison, assignment
    from halide_cli.value.experiment import Experiment
    from halide_cli.value.models import model_policy, shareable_warnings
    from halide_cli.value.questions import design_warnings, require_answers, require_outcome
    from halide_cli.value.subgroups import compare_groups, group_labels
    from halide_cli.value.valuation import value_policies

    models = load_models(names, arguments)
    dataset = load_dataset(config, scored=False)
    require_outcome(dataset)
    experiment = Experiment.of(dataset, table_settings(config))
    labels = None if arguments.by is None else group_labels(experiment, arguments.by)
    trial = assignment(dataset, experiment.settings)
    require_answers(trial or experiment)
    findings = [*dataset.findings, *shareable_warnings(design_warnings(experiment))]
    policies = {}
    for name, model in models.items():
        policies[name], of_model = model_policy(name, model, dataset)
        findings += of_model
    warnings = [finding.message for finding in findings if finding.level == "warning"]
    print_warnings(warnings, plain_console(stderr=True))

    valuation = value_policies(experiment, policies, expected=config.get("actions") or ())
    subgroups = None if labels is None else compare_groups(valuation, arguments.by, labels)
    page = ValuePage(valuation, findings, subgroups)
    shown = ArmsPage(ArmComparison.of(trial), page) if trial else page
    written = shown.write(arguments.output)
    console, summary = plain_console(), shown.summary()
    console.print(summary.text, style="bold")
    for item in summary.items:
        console.print(f"- {item}")
    console.print(f"\n{shown.lead} {page.terms}")
    caption = "Gain is over the log's mean. A verdict needs more than an interval that misses 0."
    main_grid = shown.grid() if trial else replace(page.grid(), caption=caption)
    for grid in (main_grid, page.subgroups_grid(), shown.flow_grid()):
        if grid:
            print_grid(grid, console)
    console.print(f"\nWrote {written}, with {', '.join(shown.files)}")
