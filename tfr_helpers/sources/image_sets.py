"""Pascal VOC's `ImageSets` folder, which lists the ids of each split."""

import os
import re
from collections import defaultdict

from tfr_helpers._support.names import fold, split_of, stem
from tfr_helpers._support.problems import Problem
from tfr_helpers._support.text import read_text
from tfr_helpers.sample import Sample
from tfr_helpers.sources.files import Tree

Groups = dict[str | None, list[Sample]]


def by_image_sets(tree: Tree, task: str, groups: Groups, encoding: str | None, problems: list[Problem]) -> Groups:
    """Regroup samples by `ImageSets/<task>/*.txt`, if there are such lists."""
    lists = {
        str(split_of(parts[-1])): tree.path(parts)
        for parts in tree.with_suffix(".txt")
        if (tuple(map(fold, parts[-3:-1])) == ("imagesets", task) or fold("".join(parts[-2:-1])) == "imagesets")
        and stem(parts[-1]).isalpha()  # cat_train.txt is about one class
        and split_of(parts[-1])
    }
    if not lists:
        return groups
    if "trainval" in lists:
        both = lists.pop("trainval")
        lists.setdefault("train", both)  # last, so that it gets only what val has not taken
    else:
        both = None
    samples = [sample for found in groups.values() for sample in found]
    by_id = defaultdict(list)
    for sample in samples:
        by_id[fold(stem(os.path.basename(str(sample.image))))].append(sample)

    homes: dict[Sample, str] = {}
    for split, path in lists.items():
        for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
            written = line.strip(' \t",;')
            name = fold(written.replace("\\", "/").rsplit("/", 1)[-1])
            found = by_id.get(name) or by_id.get(stem(name)) or by_id.get(re.sub(r"\s-?1$", "", name).strip(), [])
            where = f"{path}, line {number}"
            if written and not found:
                problems.append(
                    Problem(where, f"{written} has no usable image and annotation. Add them, or remove the line.")
                )
            for sample in found:
                if homes.setdefault(sample, split) != split and path != both:
                    problems.append(
                        Problem(where, f"{written} is also in {homes[sample]}, and stays there.", "corrected")
                    )
    regrouped: Groups = defaultdict(list)
    for sample in samples:
        regrouped[homes.get(sample)].append(sample)
    return regrouped
