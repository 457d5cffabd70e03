"""The figure of gains, which may be shown without its page."""

import pandas as pd
import pytest

from halide_cli.report.value_parts import gains_figure

ROW = {"policy": "uniform", "verdict": "unclear", "gain": 0.0, "low": -0.1, "high": 0.1}


@pytest.mark.parametrize("simulated", [True, False])
def test_the_figure_says_whether_it_is_simulated(simulated):
    labels = gains_figure(pd.DataFrame([ROW]), "NLG", simulated=simulated).labels
    assert any("simulated" in label.text for label in labels) == simulated
