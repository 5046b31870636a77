"""Dividing samples into stratified splits that keep groups together."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real

from tfr_helpers._support.problems import DataError, UsageError, counted


def check_split_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot name a split, since it becomes part of file names. Use letters, digits and _."
        )


def check_fractions(split: Mapping[str, float]) -> None:
    example = 'such as {"train": 0.8, "val": 0.2}'
    if not isinstance(split, Mapping) or not all(isinstance(part, Real) and part > 0 for part in split.values()):
        raise UsageError(f"split={split!r} is not allowed. Give each split a fraction above 0, {example}.")
    for name in split:
        check_split_name(name)
    if not math.isclose(total := sum(split.values()), 1, abs_tol=1e-6):
        raise UsageError(f"split={dict(split)} adds up to {total:g}. The fractions must add up to 1, {example}.")


def divide(
    strata: Sequence[Hashable], groups: Sequence[Hashable], fractions: Mapping[str, float], seed: int
) -> dict[str, list[int]]:
    """Share out the positions 0..n-1, so that each stratum is divided by `fractions` and no group is parted."""
    members: dict[Hashable, list[int]] = defaultdict(list)
    for position, group in enumerate(groups):
        members[group].append(position)
    if len(members) < len(fractions):
        raise DataError(
            f"{counted(len(members), 'image')} or group cannot fill {len(fractions)} splits. Ask for fewer."
        )
    by_stratum: dict[Hashable, list[list[int]]] = defaultdict(list)
    for unit in members.values():
        by_stratum[strata[unit[0]] if len(unit) == 1 else Counter(strata[p] for p in unit).most_common(1)[0][0]].append(
            unit
        )

    rng = random.Random(seed)
    largest = max(fractions, key=fractions.__getitem__)
    chosen: dict[str, list[list[int]]] = {name: [] for name in fractions}
    carried = dict.fromkeys(fractions, 0.0)  # what rounding in the strata so far has cost each split
    for units in by_stratum.values():
        rng.shuffle(units)
        units.sort(key=len, reverse=True)
        total = sum(map(len, units))
        owed = {name: fraction * total for name, fraction in fractions.items()}
        for number, unit in enumerate(units):
            open_to = (
                [n for n in owed if owed[n] >= len(unit) - 1e-9] or [n for n in owed if owed[n] > 1e-9] or [largest]
            )
            # Even a class of one is seen in training.
            name = largest if number == 0 else max(open_to, key=lambda n: owed[n] + carried[n])
            chosen[name].append(unit)
            owed[name] -= len(unit)
        carried = {name: carried[name] + owed[name] for name in fractions}

    for units in chosen.values():
        if not units:
            units.append(max(chosen.values(), key=len).pop())
    return {name: sorted(position for unit in units for position in unit) for name, units in chosen.items()}
