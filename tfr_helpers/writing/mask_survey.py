"""One pass over all masks, to decide what 255 means and how many classes there are."""

from collections.abc import Sequence
from concurrent.futures import Executor

from tfr_helpers._support.problems import Fault, Problem
from tfr_helpers._support.threads import ordered_map
from tfr_helpers.class_lists import BACKGROUND
from tfr_helpers.images import masks
from tfr_helpers.sample import ImageInput
from tfr_helpers.writing.source_files import load


def survey(
    inputs: Sequence[ImageInput], colors: masks.Colors | None, stated: str | None, classes: list[str], pool: Executor
) -> tuple[masks.MaskOptions, list[str], list[Problem]]:
    """White is foreground only if every mask is black and white; one mask alone cannot tell."""

    def look(mask: ImageInput) -> tuple[tuple[int, ...], tuple[int, ...] | None] | None:
        try:
            return masks.decode(load(mask), colors)[1:3]
        except (Fault, MemoryError):
            return None  # it is named when its sample is written

    seen = {found for found in ordered_map(look, inputs, pool, ahead=64, chunk=4) if found}
    two_tone = all(white is not None for _, white in seen) and any(white for _, white in seen)
    foreground = two_tone if stated is None else stated == "foreground"
    if foreground:
        names = classes or ["foreground"]
        return masks.MaskOptions(True, colors), [BACKGROUND, *names] if len(names) == 1 else names, []
    highest = max((value for present, _ in seen for value in present if value != masks.IGNORE), default=0)
    if len(classes) == 1 and highest == 1:
        classes = [BACKGROUND, *classes]
    with_255 = [white is not None for present, white in seen if masks.IGNORE in present]
    doubt = (
        "some are black and white, and the others hold class ids, so 255 was taken to mean ignore. If white is the "
        'object, pass mask_255="foreground"; if not, mask_255="ignore" ends this note.'
    )
    notes = [Problem("the masks", doubt, "noted")] if with_255 and all(with_255) and stated is None else []
    return masks.MaskOptions(False, colors), classes or [BACKGROUND, *map(str, range(1, highest + 1))], notes
