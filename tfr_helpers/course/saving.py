"""Saving a learner's model with its class names: whole, or not at all."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfr_helpers._support.problems import DataError, counted, list_first
from tfr_helpers._support.quiet import import_tensorflow
from tfr_helpers.course.work_folders import add_notes, notes_in, replace_folder
from tfr_helpers.writing.held import digest_of

_TRAIN_AGAIN = "Nothing was saved. Run the cells that build and train the model again."


def save_model(model: Any, classes: Sequence[str], task: str, folder: Path) -> None:
    """Leave `model.keras` and `classes.txt` in `folder/model`. Any other file there stays."""
    names = "".join(f"{' '.join(name.splitlines())}\n" for name in classes)  # a line break would shift all later ids
    _require_agreement(model, classes, task)
    weights = digest_of(weight.tobytes() for weight in model.get_weights())
    marks = {"weights": weights, "classes": digest_of([names.encode()])}
    earlier = notes_in(folder)
    if model.weights and earlier.get("weights") == weights and earlier.get("classes") != marks["classes"]:
        raise DataError(f"This model was saved before with other classes than {list_first(classes)}. {_TRAIN_AGAIN}")
    for other in filter(Path.is_dir, folder.parent.iterdir()):
        notes = notes_in(other)
        if model.weights and notes.get("weights") == weights and notes.get("classes") != marks["classes"]:
            print(f"This is the model of my_work/{other.name}, whose classes are others. Was it trained on this data?")

    new = folder / ".new_model"
    new.mkdir(parents=True, exist_ok=True)
    try:
        _without_loss(model).save(new / "model.keras")
        (new / "classes.txt").write_text(names, "utf-8")
        replace_folder(folder / "model", new, outdated=["model.keras", "classes.txt"])
    finally:
        shutil.rmtree(new, ignore_errors=True)
    add_notes(folder, **marks)


def _require_agreement(model: Any, classes: Sequence[str], task: str) -> None:
    """A detector's outputs follow no one rule, so only its weights can give it away."""
    outputs: list[Any] = getattr(model, "outputs", [])
    if task not in ("classification", "multi-label", "segmentation") or len(outputs) != 1:
        return
    width = outputs[0].shape[-1]
    is_yes_or_no = width == 1 and len(classes) == 2 and task != "multi-label"
    if width not in (len(classes), None) and not is_yes_or_no:
        raise DataError(
            f"This model has {counted(width, 'output')}, but the data has {counted(len(classes), 'class')}: "
            f"{list_first(classes)}. {_TRAIN_AGAIN}"
        )


def _without_loss(layer: Any) -> Any:
    """The same layers in models that are not compiled, at any depth. A loss of one's own would not load elsewhere."""
    keras = import_tensorflow().keras
    if not isinstance(layer, keras.Model):
        return layer
    inputs = layer.inputs[0] if isinstance(layer, keras.Sequential) else layer.input
    uncompiled = keras.Model(inputs, layer.outputs[0] if len(layer.outputs) == 1 else layer.output, name=layer.name)
    return keras.models.clone_model(uncompiled, clone_function=_without_loss)
