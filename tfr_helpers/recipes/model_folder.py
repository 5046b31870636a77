"""Handing a model over: a folder that has all that its next user needs."""

import inspect
import itertools
import json
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import keras


# Recipe, ready to copy: describe a model, for programs and for people
def model_notes(about: dict) -> dict[str, str]:
    """Return the texts of model.json, classes.txt and README.md, by those names.

    Assumes that about has task, classes, size, resize and pixel_range; and for a model that was
    scored, score, metric, split and images.
    """
    low, high = about["pixel_range"]
    flag, more = (" --target a.jpg", ', "a.jpg"') if about["task"] == "pairs" else ("", "")
    returns = {
        "segmentation": "an array with the class id of each pixel. The script saves that as a PNG",
        "detection": "a dict for each box whose score passes 0.4, the `min_score` in `predict.py`",
    }.get(about["task"], "a list of dicts, which are its rows of the table")
    readme = [
        f"# A model for {about['task']}",
        "After `pip install tensorflow pillow`, this writes `answers/predictions.csv`:",
        f"    python predict.py my_photos/ --out answers{flag}",
        "Or in Python, with this folder beside your program under the name `model`:",
        f'    from model.predict import predict\n    print(predict("photo.jpg"{more}))',
        f"`predict` takes the path of one photo, and returns {returns}.",
        f"`model.keras` itself takes upright RGB images whose height and width are {about['size']}, "
        f"with pixels from {low} to {high}. Photos are brought to that size by: {about['resize']}. "
        "Another size or range raises no error, and gives wrong answers.",
    ]
    if about["classes"]:
        names = json.dumps(about["classes"], ensure_ascii=False)
        readme.append(f"Its classes, by id from 0:\n\n    {names}")
    if "score" in about:
        readme.append(
            f"Its {about['metric']} is {about['score']:.3f}, on the {about['images']} images of the "
            f"split {about['split']}. Photos that are unlike those will score lower."
        )
    return {
        "model.json": json.dumps(about, indent=1) + "\n",
        "classes.txt": "".join(" ".join(name.splitlines()) + "\n" for name in about["classes"]),
        "README.md": "\n\n".join(readme) + "\n",
    }


# Recipe, ready to copy: the main part of a predict.py
def predict_program(task: str, columns: Sequence[str] = ()) -> str:
    """Return code that loads the model beside it, and answers for the photos on its command line.

    Assumes the recipes that the code calls, above it. columns names the numbers of a regression.
    """
    boxes = 'named_boxes(to_boxes(output, min_score=0.4), frame, ABOUT["classes"])'
    answer, usual_columns = {
        "classification": ('named_class(output, ABOUT["classes"])', "class probability"),
        "multi-label": ('named_tags(output, ABOUT["classes"])', "class probability"),
        "regression": ("[dict(zip(COLUMNS, output.ravel().tolist()))]", "value"),
        "segmentation": ("to_mask(output, frame)", "mask"),
        "detection": (boxes, "class score x1 y1 x2 y2"),
    }[task]
    return f"""ABOUT = json.loads(Path(__file__).with_name("model.json").read_bytes())
MODEL = keras.models.load_model(Path(__file__).with_name("model.keras"))
COLUMNS = {list(columns) or usual_columns.split()!r}


def predict(photo):
    batch, frame = load_photo(photo, ABOUT["size"], ABOUT["resize"], ABOUT["pixel_range"])
    output = MODEL.predict_on_batch(batch)[0]
    return {answer}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", help="image files, or folders of them")
    parser.add_argument("--out", default="answers", help="the folder to write to")
    given = parser.parse_args()
    rows = answers_for(predict, find_photos(given.photos, given.out), given.out)
    write_table(rows, ["file", *COLUMNS], Path(given.out, "predictions.csv"))
"""


# Recipe, ready to copy: join recipes and a program into a script that stands alone
def with_recipes(program: str, recipes: Sequence[Callable]) -> str:
    """Return the program after the recipes' own source, and after the imports that all those use.

    Assumes functions from files or notebook cells, in which each import is on one line.
    """
    code = "\n\n".join([*map(inspect.getsource, recipes), program])
    words = set(re.findall(r"\w+", code))
    lines = {"import argparse", "import json", "import keras", "from pathlib import Path"}
    lines |= {line.rstrip() for recipe in recipes for line in inspect.findsource(recipe)[0]}
    imports = []
    for line in sorted(lines, key=lambda line: (line.startswith("from "), line)):
        if found := re.fullmatch(r"((?:from \S+ )?import )([\w., ]+)(#.*)?", line):
            used = [name.strip() for name in found[2].split(",") if name.split()[-1] in words]
            imports += [found[1] + ", ".join(used)] if used else []
    title = '"""Use the model in this folder on photos. README.md says how."""'
    return "\n".join([title, "", *dict.fromkeys(imports), "", "", code])


# Recipe, ready to copy: save a model with its files, whole or not at all
def save_model_folder(folder: str | Path, model: keras.Model, texts: dict[str, str]) -> None:
    """Leave model.keras, in float32, and a file for each of the texts. An earlier folder is kept.

    Assumes a model of Keras's own layers, no part of which is compiled with a loss of your own.
    """
    # Mixed precision is for training on a GPU. On a CPU it is slow, and LiteRT cannot run it.
    config, mixed_layers = re.subn(r'"mixed_b?float16"', '"float32"', model.to_json())
    if mixed_layers:
        weights, model = model.get_weights(), keras.models.model_from_json(config)
        model.set_weights(weights)

    folder = Path(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished_", dir=folder.parent) as unfinished:
        new = Path(unfinished, "model")
        new.mkdir()
        model.save(new / "model.keras")
        for name, text in texts.items():
            Path(new, name).write_text(text, encoding="utf-8")
        if folder.exists():
            names = (folder.with_name(f"earlier_{folder.name}_{n}") for n in itertools.count(1))
            earlier = folder.rename(next(name for name in names if not name.exists()))
            print(f"The model that was there before is now in {earlier}")
        new.rename(folder)
