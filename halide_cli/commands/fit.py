"""`halide fit`: train one model on all semesters, to predict with or to explain."""

import shlex
from typing import Any

from hydra.core.hydra_config import HydraConfig

from halide_cli.commands.hydra.app import run_hydra
from halide_cli.commands.hydra.session import output_folder
from halide_cli.errors import InputError
from halide_cli.files import atomic, require_free

MODEL_FOLDER = "model"


def main() -> None:
    run_hydra(_fit, writes_output=True)


def _fit(config: dict[str, Any]) -> None:
    # Imported late, so that --help and --cfg load no numerical library.
    from halide_cli.commands import display, run_display
    from halide_cli.commands.overview import print_overview
    from halide_cli.experiment.fits import fit_recipe
    from halide_cli.experiment.jobs import read_dataset, read_recipe
    from halide_cli.experiment.store import write_settings
    from halide_cli.model.storage import save_model
    from halide_cli.training import ALL_SEMESTERS

    console, folder, recipe = display.plain_console(), output_folder(), read_recipe(config)
    run = recipe.settings
    if run.test_semesters is not None or run.train_on != "all" or run.validation is True:
        raise InputError(
            "test_semesters, train_on and validation describe the folds of `halide run`. "
            "`halide fit` has none: leave them out."
        )
    if run.value:
        raise InputError("value=true needs the test students of `halide run`. Use `halide value`.")
    require_free(folder)
    dataset = read_dataset(recipe)
    print_overview(dataset, config, console)
    # Opened first, so that a folder that cannot be written is refused before the fit.
    with atomic(folder / MODEL_FOLDER) as scratch:
        with console.status("Fitting"):
            model = fit_recipe(recipe, dataset, dataset, ALL_SEMESTERS)
        save_model(model, scratch)
    write_settings(folder, config, HydraConfig.get().overrides.task)

    about = model.provenance
    console.print(
        f"\nFitted {about.method} on {about.decisions:,} decisions of {about.students:,} "
        f"{'simulated ' if about.simulated else ''}{'experts' if run.data == 'e' else 'students'} "
        f"({', '.join(about.semesters)}). `halide run` measures how well it predicts."
    )
    run_display.print_notes({ALL_SEMESTERS: model.diagnostics}, console)
    path = folder / MODEL_FOLDER
    console.print(f"\nThe model is in {path}", style="bold")
    console.print(f"  halide predict {shlex.quote(str(path))} decisions.csv --output out.csv")
    console.print(f"  halide explain {shlex.quote(str(path))} decisions.csv --output explained")
