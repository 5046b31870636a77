from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfr_helpers as tfr
from tests.support import picture, stock
from tfr_helpers.writing import splits

FRACTIONS = {"train": 0.8, "val": 0.2}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=12).filter(lambda sizes: sum(sizes) > 2), st.integers(0, 9))
def test_each_class_is_divided_to_within_one_sample_and_is_in_train(sizes, seed):
    strata = [label for label, size in enumerate(sizes) for _ in range(size)]
    fractions = {"train": 0.7, "val": 0.2, "test": 0.1}
    shares = splits.divide(strata, range(len(strata)), fractions, seed)
    assert sorted(sum(shares.values(), [])) == list(range(len(strata))) and all(shares.values())
    if max(sizes) >= 10:
        for name, positions in shares.items():
            found = Counter(strata[position] for position in positions)
            assert all(abs(found[label] - size * fractions[name]) <= 1 for label, size in enumerate(sizes))
        assert {strata[position] for position in shares["train"]} == set(strata)


def groups_in(sizes, fractions, seed, classes=1):
    groups = [number for number, size in enumerate(sizes) for _ in range(size)]
    shares = splits.divide([group % classes for group in groups], groups, fractions, seed)
    return {split: Counter(groups[position] for position in positions) for split, positions in shares.items()}


def test_a_split_of_unequal_groups_depends_on_the_seed(tmp_path):
    samples = [tfr.Sample(picture(2, 2), extra={"patient": n}) for n in range(1, 16) for _ in range(n)]
    found = set()
    for seed in range(3):
        tfr.write(samples, tmp_path / str(seed), split=FRACTIONS, group=lambda s: s.extra["patient"], seed=seed)
        found.add(frozenset(record["extra/patient"][0] for record in stock(tmp_path / str(seed), "val")))
    assert len(found) == 3


@pytest.mark.parametrize("classes", [1, 3])
def test_large_and_small_groups_both_get_into_val(classes):
    sizes = range(1, 31)
    times = Counter(group for seed in range(300) for group in groups_in(sizes, FRACTIONS, seed, classes)["val"])
    assert min(times[group] for group in range(30)) > 300 * 0.1  # a fifth would be exactly fair


@given(st.lists(st.integers(1, 30), min_size=12, max_size=40), st.integers(0, 99), st.integers(1, 3))
def test_no_group_is_parted_and_each_share_is_right_to_within_a_group(sizes, seed, classes):
    fractions = {"train": 0.6, "val": 0.25, "test": 0.15}
    found = groups_in(sizes, fractions, seed, classes)
    assert sorted(group for split in found.values() for group in split.items()) == list(enumerate(sizes))
    for split, fraction in fractions.items():
        assert 0 < found[split].total() == pytest.approx(fraction * sum(sizes), abs=max(sizes))


@pytest.mark.parametrize("seed", range(5))
def test_a_group_that_is_most_of_the_data_goes_to_train(seed):
    found = groups_in([150, *[1] * 50], FRACTIONS, seed)
    assert (0 in found["train"], found["val"].total()) == (True, 40)


def test_one_image_that_is_listed_twice_leaves_the_split_as_it_was_released():
    groups = [0, *range(600)]
    assert splits.divide([0] * 601, groups, FRACTIONS, 0) == splits.divide([0] * 601, groups, FRACTIONS, 0, True)
