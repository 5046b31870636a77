"""A project of `tfr new`: its time to a trained head, and its memory as photos are added. Linux and macOS only."""

import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tfr_helpers as tfr
from benchmarks.process import measure

ROUNDS = 3
# Each of these two prints its seconds and its accuracy last.
OURS = """
import runpy, sys, time, huggingface_hub, keras, safetensors.numpy, tensorflow
script, photos, out = sys.argv[1:]
sys.argv, sys.path[0] = [script, photos, "--out", out], script.removesuffix("train.py")
start = time.perf_counter()
score = runpy.run_path(script)["about"]["score"]
print(time.perf_counter() - start, score)
"""
# It stops at the first epoch that is within one photo of our accuracy, and saves nothing.
USUAL = """
import sys, time, huggingface_hub, keras, safetensors.numpy, tensorflow as tf
from tfr_helpers.recipes.backbones import pretrained, resnet18
from tfr_helpers.recipes.classification import with_class_head
photos, height, width, goal, rate = sys.argv[1], *map(int, sys.argv[2:4]), *map(float, sys.argv[4:])
keras.utils.set_random_seed(0)
start = time.perf_counter()
def folder(split):
    batches = keras.utils.image_dataset_from_directory(f"{photos}/{split}", image_size=(height, width), batch_size=16)
    return batches.map(lambda images, labels: (images / 255, labels)).cache().prefetch(tf.data.AUTOTUNE)
model, _, _ = with_class_head(pretrained(resnet18()), 5, (height, width))
model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
def stop_at_goal(epoch, logs):
    model.stop_training = logs["val_accuracy"] >= goal - 1.01 / 120
stop = keras.callbacks.LambdaCallback(on_epoch_end=stop_at_goal)
history = model.fit(folder("train"), validation_data=folder("val"), epochs=20, callbacks=[stop], verbose=0)
print(time.perf_counter() - start, max(history.history["val_accuracy"]), len(history.epoch))
"""


def head_only(task: str, folder: Path) -> Path:
    script = tfr.new(task, folder) / "train.py"
    script.write_text(re.sub(r"(?m)^TUNING_EPOCHS = .*", "TUNING_EPOCHS = 0", script.read_text("utf-8")), "utf-8")
    return script


def flowers_in(folder: Path, count: int) -> Path:
    """Links to the 600 flowers, in `train` and `val`, repeated to that number."""
    photos = itertools.cycle(sorted(tfr.sample_data("flowers").glob("*/*.jpg")))
    for number, photo in zip(range(count), photos, strict=False):
        link = folder / ("train" if number % 5 else "val") / photo.parent.name / f"{number}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo)
    return folder


def figures(code: str, *arguments: object) -> list[float]:
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def memory_row(script: Path, folder: Path) -> str:
    few, many = (
        measure([sys.executable, script, flowers_in(folder / str(count), count), "--out", folder / f"out_{count}"])[2]
        for count in (1000, 10_000)
    )
    return f"| Peak memory | {many:,.0f} MB at 10,000 photos | {few:,.0f} MB at 1,000 | {many / few:.2f} |"


def time_row(script: Path, folder: Path) -> str:
    photos, ours, usual = flowers_in(folder / "flowers", 600), [], []
    for number in range(ROUNDS):
        ours.append(figures(OURS, script, photos, folder / f"out{number}"))
        size = json.loads((folder / f"out{number}/model/model.json").read_bytes())["size"]
        # The usual way gets the better of two learning rates.
        usual.append(min(figures(USUAL, photos, *size, ours[-1][1], rate) for rate in (0.003, 0.01)))
    (seconds, score), (their_seconds, their_score, epochs) = (
        map(statistics.median, zip(*rounds, strict=True)) for rounds in (ours, usual)
    )
    theirs = f"{their_seconds:.0f} s to {their_score:.3f}, in {epochs:.0f} epochs of the usual way"
    return f"| Time to a trained head | {seconds:.0f} s to {score:.3f} | {theirs} | {seconds / their_seconds:.2f} |"


def main() -> None:
    print("| `train.py` with no fine-tuning | Takes | Against | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        script = head_only("classification", Path(name, "project"))
        print(time_row(script, Path(name)), flush=True)
        print(memory_row(script, Path(name)))


if __name__ == "__main__":
    main()
