"""Redraw docs/images/strategies.png: `halide explain` on a default fit of the simulated tutor."""

import subprocess
import sys
import tempfile
from pathlib import Path

from halide_cli.data.sources import load_dataset
from halide_cli.explain.page import draw, explain
from halide_cli.methods.storage import load_model
from halide_cli.report.style import figure_style
from halide_cli.settings import read_preset

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "strategies.png"


def main() -> None:
    """Any arguments go to `halide fit`, such as `method=themes`."""
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, "-c", "from halide_cli.cli import main; main()"]
        subprocess.run([*program, "fit", "hydra.run.dir=.", *sys.argv[1:]], cwd=folder, check=True)
        model = load_model(folder)
    log = load_dataset(read_preset("dataset", "simulated")).log
    with figure_style():
        figure = next(figure for name, figure in draw(explain(model, log)) if name == "strategies")
        figure.savefig(IMAGE, dpi=110, bbox_inches="tight", pil_kwargs={"optimize": True})
    print(f"Wrote {IMAGE} ({IMAGE.stat().st_size // 1000} KB)")


if __name__ == "__main__":
    main()
