"""How often each class occurs, in all and in each split."""

from collections import Counter, defaultdict

from tfr_helpers.records.conventions import CONVENTIONS
from tfr_helpers.records.example import Features
from tfr_helpers.records.forms import Values
from tfr_helpers.records.layout import Layout

_LABEL_KEYS = {key for convention in CONVENTIONS for key in (*convention.label, convention.box_labels)}
_MOST_IDS = 100_000  # a key with more distinct values holds no classes


class ClassCounts:
    """Counts under each key that could be the label, since the layout is known only once all records are seen."""

    def __init__(self, label_key: str | None) -> None:
        self._keys = _LABEL_KEYS | {label_key or ""}
        self._counts: dict[str, dict[str | None, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))

    def add(self, split: str | None, features: Features) -> None:
        for key in self._keys & features.keys():
            counts = self._counts[key][split]
            if features[key].kind == "int64" and len(counts) < _MOST_IDS:
                counts.update(features[key].values)

    def in_all(self, layouts: list[Layout], names: list[str]) -> dict[str, int]:
        """The classes that occur, in the order of their ids."""
        total = sum(self._by_split(layouts).values(), Counter[int]())
        return {_name(number, names): total[number] for number in sorted(total)}

    def by_split(self, layouts: list[Layout], names: list[str]) -> dict[str, dict[str, int]]:
        """Every class of the list in each labelled split, so that the nth count is that of id n."""
        by_split = self._by_split(layouts)
        occurring = {number for counts in by_split.values() for number in counts}
        ids = range(max(len(names), min(max(occurring, default=-1) + 1, _MOST_IDS)))
        in_order = [*ids, *sorted(occurring.difference(ids))]
        return {
            split: {_name(number, names): counts[number] for number in in_order}
            for split, counts in by_split.items()
            if split is not None
        }

    def _by_split(self, layouts: list[Layout]) -> dict[str | None, Counter[int]]:
        for part in ("box_labels", "tags", "label"):
            for layout in layouts:
                if isinstance(form := layout.parts.get(part), Values):
                    return self._counts[form.key]
        return {}


def _name(number: int, names: list[str]) -> str:
    return names[number] if 0 <= number < len(names) else str(number)
