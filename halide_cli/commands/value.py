"""halide value: how much each policy would teach, estimated from a log."""

from dataclasses import replace

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.commands.model_list import check_folder, load_models, models_parser, split_words


def main() -> None:
    arguments = models_parser(
        "value",
        "Estimate from a log how much students would learn under each model, under uniformly "
        "random actions, and under always one action.",
        "any saved models that were trained on other students, and the log: dataset=course.yaml, "
        "dataset.decisions=log.csv or dataset=planted",
        "halide value my_model dataset.decisions=log.csv dataset.students=grades.csv "
        "dataset.columns.propensity=propensity --output values",
    ).parse_intermixed_args()
    names, settings = split_words(arguments.words)
    own_log = any(word.startswith("dataset.decisions=") for word in settings)
    config = dataset_node(settings, "table" if own_log else "simulated", arguments.config_dir)
    given = [config.get(key) for key in ("decisions", "students")]
    files = [file for each in given for file in (each if isinstance(each, list) else [each])]
    check_folder(arguments, [*names, *(file for file in files if isinstance(file, str))])

    from halide_cli.commands.display import plain_console, print_warnings
    from halide_cli.commands.report import print_grid
    from halide_cli.ingest.sources import load_dataset
    from halide_cli.report.value_page import ValuePage
    from halide_cli.value.models import model_policy, shareable_warnings
    from halide_cli.value.valuation import chance_warnings, require_outcome, value_policies

    models = load_models(names, arguments)
    dataset = load_dataset(config, scored=False)
    require_outcome(dataset)
    findings = [*dataset.findings, *shareable_warnings(chance_warnings(dataset.log))]
    policies = {}
    for name, model in models.items():
        policies[name], of_model = model_policy(name, model, dataset)
        findings += of_model
    warnings = [finding.message for finding in findings if finding.level == "warning"]
    print_warnings(warnings, plain_console(stderr=True))

    valuation = value_policies(dataset, policies, expected=config.get("actions") or ())
    page = ValuePage(valuation, findings)
    written = page.write(arguments.output)
    console, summary = plain_console(), page.summary()
    console.print(page.lead)
    caption = "Gain is over the log's mean. A verdict needs more than an interval that misses 0."
    print_grid(replace(page.grid(), caption=caption), console)
    console.print(summary.text, style="bold")
    for item in summary.items:
        console.print(f"- {item}")
    console.print(f"\nWrote {written}, with values.csv, differences.csv and estimators.csv")
