"""Training: from scratch, a new head on a frozen network, fine-tuning, and going on after a stop."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf


# Recipe, ready to copy: choose a GPU and limit its memory
def use_gpu(index: int = 0, megabytes: int | None = None) -> tf.config.PhysicalDevice | None:
    """Use one GPU, taking memory as needed, or a fixed amount. Return it, or None if there is none.

    Assumes that TensorFlow has not run anything yet: call it right after the import.
    """
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return None
    gpu = gpus[index]
    tf.config.set_visible_devices(gpu, "GPU")
    if megabytes is None:
        tf.config.experimental.set_memory_growth(gpu, True)
    else:
        limit = tf.config.LogicalDeviceConfiguration(memory_limit=megabytes)
        tf.config.set_logical_device_configuration(gpu, [limit])
    return gpu


# Recipe, ready to copy: train a model
def train_model(
    model: keras.Model,
    train: tf.data.Dataset,
    val: tf.data.Dataset,
    loss: str | Callable,
    epochs: int,
    learning_rate: float = 0.005,
    metrics: list | None = None,
    **options: Any,
) -> keras.callbacks.History:
    """Train the model, and return the history. The options, such as callbacks, go to fit.

    Assumes a model that was made with keras.Model(inputs, outputs), and datasets of (inputs, targets)
    batches. train must know its length, and shuffle itself.
    """
    # The learning rate, the size of training's steps, falls smoothly to 0.
    rate = keras.optimizers.schedules.CosineDecay(learning_rate, epochs * len(train))
    # The twin shares the model's weights, so training it trains the model. We compile only the twin,
    # because a model that is compiled with a loss of your own needs that function to load again.
    twin = keras.Model(model.input, model.output)
    twin.compile(keras.optimizers.Adam(rate), loss, metrics=metrics, jit_compile=False)
    return twin.fit(train, validation_data=val, epochs=epochs, shuffle=False, **options)


# Recipe, ready to copy: train a new head on a frozen network
def train_head(
    backbone: keras.Model,
    head: keras.Model,
    train: tf.data.Dataset,
    val: tf.data.Dataset,
    loss: Any,
    epochs: int,
    learning_rate: float = 0.01,
    metrics: list | None = None,
    folder: str | Path = ".",
    **options: Any,
) -> keras.callbacks.History:
    """Run the backbone over the images once, and train the head on its features. Options go to fit.

    Assumes (images, targets) batches that know their length, and room in folder for the features.
    """

    def features_of(batches: tf.data.Dataset, file: str) -> tf.data.Dataset:
        progress = keras.utils.Progbar(len(batches), verbose=options.get("verbose", 1))
        with tf.io.TFRecordWriter(file) as writer:
            for images, targets in batches:
                parts = [*tf.nest.flatten(backbone.predict_on_batch(images)), targets]
                for part in parts:
                    writer.write(tf.io.serialize_tensor(part).numpy())
                progress.add(1)
        shapes = [(None, *part.shape[1:]) for part in parts]

        def parse(records: tf.Tensor) -> tuple:
            tensors = [tf.io.parse_tensor(records[n], part.dtype) for n, part in enumerate(parts)]
            *features, targets = map(tf.ensure_shape, tensors, shapes)
            return tuple(features), targets

        stored = tf.data.TFRecordDataset(file).batch(len(parts)).map(parse)
        return stored.apply(tf.data.experimental.assert_cardinality(len(batches)))

    with tempfile.TemporaryDirectory(prefix="features_", dir=folder) as disk:
        train, val = features_of(train, f"{disk}/0").shuffle(16), features_of(val, f"{disk}/1")
        inputs = tuple(keras.Input(feature.shape[1:]) for feature in train.element_spec[0])
        twin = keras.Model(inputs, head(list(inputs) if len(inputs) > 1 else inputs[0]))
        rate = keras.optimizers.schedules.CosineDecay(learning_rate, epochs * len(train))
        twin.compile(keras.optimizers.Adam(rate), loss, metrics=metrics, jit_compile=False)
        return twin.fit(train, validation_data=val, epochs=epochs, shuffle=False, **options)


# Recipe, ready to copy: fine-tune a pretrained network
def fine_tune(
    model: keras.Model,
    backbone: keras.Model,
    train: tf.data.Dataset,
    val: tf.data.Dataset,
    loss: str | Callable,
    epochs: int,
    first_layer: str | None = None,
    metrics: list | None = None,
    learning_rate: float = 1e-3,
    callbacks: Sequence = (),
    **options: Any,
) -> keras.callbacks.History:
    """Unfreeze the backbone from first_layer on, or all of it, and train. The options go to fit.

    Assumes that the model's head is trained already, and that train knows its length. The model
    ends with the weights of the epoch that had the lowest validation loss, unless a callback chooses.
    """

    def freeze_normalization(layer: keras.Layer) -> None:
        # It keeps the statistics of ImageNet, which small batches would spoil.
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
        for inner in getattr(layer, "layers", ()):  # a layer may be a model itself
            freeze_normalization(inner)

    first = [layer.name for layer in backbone.layers].index(first_layer) if first_layer else 0
    backbone.trainable = True
    for number, layer in enumerate(backbone.layers):
        layer.trainable = number >= first
    freeze_normalization(backbone)

    # The learning rate rises from 0 over the first tenth of the steps, and then falls back.
    tenth = epochs * len(train) / 10
    warm_up = {"warmup_target": learning_rate, "warmup_steps": tenth}
    rate = keras.optimizers.schedules.CosineDecay(0.0, 9 * tenth, **warm_up)
    # The twin shares the model's weights, so training it trains the model. We compile only the twin,
    # because a model that is compiled with a loss of your own needs that function to load again.
    twin = keras.Model(model.inputs[0], model.outputs[0])
    twin.compile(keras.optimizers.Adam(rate), loss, metrics=metrics, jit_compile=False)
    best = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
    options |= {"epochs": epochs, "callbacks": [best, *callbacks], "shuffle": False}
    return twin.fit(train, validation_data=val, **options)


# Recipe, ready to copy: keep the best weights on disk
def keep_best(folder: str | Path, score: Callable | None = None) -> keras.callbacks.Callback:
    """Return a callback that saves folder/best.weights.h5, and loads it when training ends.

    Assumes a folder for this model and data alone. Best is the lowest val_loss, or highest score().
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    weights, note = Path(folder, "best.weights.h5"), Path(folder, "best.json")
    new = Path(folder, "new.weights.h5")

    class KeepBest(keras.callbacks.Callback):
        def keep_if_best(self, epoch: int, value: float) -> None:
            value = max(-1e9, value)  # NaN becomes the worst of scores
            if not note.exists() or value >= json.loads(note.read_bytes())["score"]:
                self.model.save_weights(new)
                new.replace(weights)  # a file gets its name only once it is whole
                new.write_text(json.dumps({"epoch": epoch, "score": value}))
                new.replace(note)

        def on_train_begin(self, logs: dict) -> None:
            if score and not note.exists():  # the weights that it starts with compete too
                self.model.optimizer.build(self.model.trainable_variables)  # it is saved too
                self.keep_if_best(0, float(score()))

        def on_epoch_end(self, epoch: int, logs: dict) -> None:
            if score:
                logs["val_score"] = float(score())
            self.keep_if_best(epoch + 1, logs.get("val_score", -logs["val_loss"]))

        def on_train_end(self, logs: dict) -> None:
            self.model.load_weights(weights)

    return KeepBest()


# Recipe, ready to copy: go on from the last epoch after a stop
def resuming(folder: str | Path, *callbacks: keras.callbacks.Callback) -> dict:
    """Return options for fit, with the callbacks, by which it goes on where it was last stopped.

    Assumes that the folder is for this model and data alone. Delete it to start again.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    new = Path(folder, "new.weights.h5")
    last = max(Path(folder).glob("epoch_*.weights.h5"), default=None)
    epochs_done = int(last.name.removeprefix("epoch_").split(".")[0]) if last else 0

    class Resume(keras.callbacks.Callback):
        def on_train_begin(self, logs: dict) -> None:
            if last:
                print(f"Going on after epoch {epochs_done}, from {folder}")
                self.model.optimizer.build(self.model.trainable_variables)  # it is loaded too
                self.model.load_weights(last)

        def on_epoch_end(self, epoch: int, logs: dict) -> None:
            earlier = list(Path(folder).glob("epoch_*.weights.h5"))
            # The file gets its name only once it is whole, so a kill at any moment leaves a good one.
            self.model.save_weights(new)
            new.replace(Path(folder, f"epoch_{epoch + 1:05d}.weights.h5"))
            for file in earlier:
                file.unlink()

    return {"initial_epoch": epochs_done, "callbacks": [*callbacks, Resume()]}


# Recipe, ready to copy: give each version of the data its own folder for saved weights
def run_folder(out: str | Path, files: Iterable[str | Path], settings: object = None) -> Path:
    """Return out/run_DIGEST, which is another folder whenever a file or the settings have changed.

    Assumes that the files, such as the records and your code, are all that training depends on. The
    folders of other runs are removed.
    """
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(files):
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    folder = Path(out, f"run_{digest.hexdigest()[:12]}")
    for other in set(Path(out).glob("run_" + 12 * "[0-9a-f]")) - {folder}:
        shutil.rmtree(other)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
