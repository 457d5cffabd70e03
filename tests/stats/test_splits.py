import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.stats.splits import Parts, halves, hold_out, stratified_hold_out
from halide_cli.trajectories import Sequences

rng = np.random.default_rng


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9), min_size=2, max_size=30).filter(lambda x: len(set(x)) > 1))
def test_no_split_parts_a_group(labels):
    groups = np.array(labels)
    data = Sequences(rng(0).integers(1, 4, len(groups)), groups=groups)
    of_row = groups[data.owners]

    fitted, held = hold_out(data, 0.3, rng(1))
    assert (fitted ^ held).all() and fitted.any() and held.any()
    assert not set(of_row[fitted]) & set(of_row[held])

    parts = [set(of_row[rows]) for rows in Parts.deal(data, rng(1)).rows()]
    assert all(parts) and sum(map(len, parts)) == len(set(labels))

    first, second = halves(data, rng(1))
    assert sorted([*first, *second]) == list(range(len(groups)))
    assert not set(groups[first]) & set(groups[second])
    assert len(set(groups[first])) - len(set(groups[second])) in (0, 1)


def test_groups_of_one_are_drawn_as_if_there_were_no_groups():
    lengths = np.arange(1, 12)
    plain, labelled = Sequences(lengths), Sequences(lengths, groups=rng(0).permutation(11))
    assert (hold_out(plain, 0.3, rng(1))[1] == hold_out(labelled, 0.3, rng(1))[1]).all()
    assert (Parts.deal(plain, rng(1)).of_row == Parts.deal(labelled, rng(1)).of_row).all()
    assert np.concatenate(halves(labelled, rng(1))).tolist() == rng(1).permutation(11).tolist()


def test_a_stratified_hold_out_takes_its_share_of_the_marked():
    marked = np.arange(40) < 8
    held = stratified_hold_out(np.arange(40), marked, 4, rng(0))
    assert len(held) == 10 and marked[held].sum() == 2
