import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from halide_cli import cache as module
from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.codec import digest, flatten
from halide_cli.trajectories import replay
from scripts.simulators import planted

QUICK = {"max_updates": 20}
SMALL = QUICK | {"Q": 3, "ticc.starts": 2}


@pytest.fixture(scope="module")
def data():
    return planted.switching(0, n_students=16, hint=1.0, slope=0.5, lean=3.0)[0]


@pytest.fixture
def computed(monkeypatch):
    """How many results of each type were computed, and not found."""
    counts, write = Counter(), module._write

    def counting(path, result, *rest):
        counts[type(result[0] if isinstance(result, tuple) else result).__name__] += 1
        write(path, result, *rest)

    monkeypatch.setattr(module, "_write", counting)
    return counts


def content(name, data, overrides, cache, **options):
    predictor, diagnostics = planted.fit(name, data, overrides, cache=cache, **options)
    arrays = {}
    tree = flatten([predictor, diagnostics, replay(predictor, data)], arrays)
    return json.dumps(tree), digest(tree, arrays), [np.isfortran(a) for a in arrays.values()]


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("halide", SMALL | {"K": 3}),
        ("themes0", SMALL | {"Q": [2, 3], "ticc.max_rows": 300}),
        ("em_edm", QUICK | {"O": [1, 2]}),
        ("ahirl", QUICK),
        ("halide_plus", SMALL | {"trees.max_trees": 2, "slope_penalty": 20}),
    ],
)
def test_a_fit_is_the_same_from_an_empty_a_full_and_a_thinned_cache(
    data, tmp_path, computed, name, overrides
):
    expected, cache = content(name, data, overrides, NO_CACHE), StageCache(tmp_path)
    assert content(name, data, overrides, cache) == expected
    first = computed.total()
    assert content(name, data, overrides, cache) == expected
    assert computed.total() == first > 0
    for path in sorted(tmp_path.iterdir())[::2]:
        path.unlink()
    assert content(name, data, overrides, cache) == expected


def test_a_change_repeats_only_the_stages_that_it_reaches(data, tmp_path, computed):
    cache, base = StageCache(tmp_path), SMALL | {"K": 1}
    policies, states = {"Networks": 1}, {"_Progress": 2}  # the best start, and TICC from it
    everything = policies | states
    for rows, change, options, stages in [
        (data, {}, {}, everything),
        (data, {"O": 2}, {}, {}),
        (data, {"alpha": 0}, {}, policies),
        (data, {"langevin.noise": 0.1}, {}, policies),
        (data, {}, {"quality": np.arange(16.0)}, policies),
        (data, {"omega": 1}, {}, states),
        (data, {"Q": 2}, {}, states),
        (data, {"ticc.beta": 2}, {}, states),
        (data, {}, {"seed": 1}, everything),
        (replace(data, states=-data.states), {}, {}, everything),
    ]:
        computed.clear()
        found = content("halide", rows, base | change, cache, **options)
        assert computed == stages | {"Mixture": 1}
        assert found == content("halide", rows, base | change, NO_CACHE, **options)
    computed.clear()
    planted.fit("themes1", data, SMALL, cache=cache)
    planted.fit("edm_w", data, QUICK, cache=cache)
    assert not computed
    planted.fit("halide", data, base | {"K": 2}, cache=cache)
    assert computed - Counter(Mixture=1) == {"_Progress": 1}  # the second round alone


@pytest.mark.parametrize("name", ["edm", "mil", "gp_dqn"])
def test_training_takes_one_thread_and_gives_the_others_back(data, monkeypatch, name):
    seen, product, before = set(), torch.bmm, torch.get_num_threads()

    def watched(*arguments, **options):
        seen.add(torch.get_num_threads())
        return product(*arguments, **options)

    monkeypatch.setattr(torch, "bmm", watched)
    torch.set_num_threads(3)
    try:
        planted.fit(name, data, QUICK)
        assert seen == {1} and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
