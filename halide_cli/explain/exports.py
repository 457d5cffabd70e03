"""The tables that are written beside the page."""

import pandas as pd

from halide_cli.explain.analysis import Analysis
from halide_cli.explain.drivers import Influence

FILES = ("strategies.csv", "drivers.csv", "effects.csv")
_INTERVAL = ["effect", "low", "high"]
_READING = ["unit", "same_way", "opposite_way"]
_DRIVERS = ["strategy", "features", *_INTERVAL, "term", "action", *_READING]
_EFFECTS = ["strategy", "kind", "features", "term", "action", *_INTERVAL, *_READING]


def tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """By file name. drivers.csv is the rows of effects.csv that the figure draws as drivers."""
    strategies = [(each.number, each.name, each.share) for each in analysis.strategies]
    rows = [
        (
            strategy.number,
            "habit" if each.habit else "driver",
            ";".join(each.columns),
            each.term.name,
            action,
            *each.effects[option],
            "low to high" if each.term.binary else "one SD",
            _stand_ins(each, same_way=True),
            _stand_ins(each, same_way=False),
            option == each.action and not each.habit,
        )
        for strategy in analysis.strategies
        for each in strategy.influences
        for option, action in enumerate(analysis.options)
    ]
    effects = pd.DataFrame(rows, columns=[*_EFFECTS, "drawn"])
    frames = [
        pd.DataFrame(strategies, columns=["strategy", "name", "share"]),
        effects.loc[effects["drawn"].astype(bool), _DRIVERS],
        effects[_EFFECTS],
    ]
    return dict(zip(FILES, frames, strict=True))


def _stand_ins(influence: Influence, *, same_way: bool) -> str:
    return ";".join(term.name for term, same in influence.stand_ins.items() if same == same_way)
