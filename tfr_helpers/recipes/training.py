"""Training: the GPU's settings, a new head on a frozen network, and fine-tuning."""

import math
from collections.abc import Callable

import keras
import numpy as np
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


# Recipe, ready to copy: train a new head on a frozen network
def train_head(
    backbone: keras.Model,
    head: keras.Model,
    train: tf.data.Dataset,
    val: tf.data.Dataset,
    loss: str | Callable,
    epochs: int,
    learning_rate: float = 0.01,
    metrics: list | None = None,
) -> keras.callbacks.History:
    """Run the backbone over the images once, train the head on its features, return the history.

    Assumes datasets of (images, targets) batches, whose features all fit in memory together.
    """

    def features_of(batches: tf.data.Dataset) -> tuple:
        pairs = [(backbone.predict_on_batch(images), targets) for images, targets in batches]
        # Join the batches. A backbone may have several outputs, and each is joined by itself.
        return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *pairs)

    features, targets = features_of(train)
    # The learning rate falls smoothly to 0.
    schedule = keras.optimizers.schedules.CosineDecay(learning_rate, epochs * len(train))
    head.compile(keras.optimizers.Adam(schedule), loss, metrics=metrics, jit_compile=False)
    return head.fit(
        features,
        targets,
        batch_size=math.ceil(len(targets) / len(train)),  # as in train
        epochs=epochs,
        validation_data=features_of(val),
        verbose=0,
    )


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
) -> keras.callbacks.History:
    """Unfreeze the backbone from first_layer on, or all of it; train; and return the history.

    Assumes that the model's head is trained already, and that train knows its length. The model
    ends with the weights of the epoch that had the lowest validation loss.
    """

    def freeze_normalization(layer: keras.Layer) -> None:
        # It keeps the statistics of ImageNet, which small batches would spoil.
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
        for inner in getattr(layer, "layers", ()):  # a layer may be a model itself
            freeze_normalization(inner)

    names = [layer.name for layer in backbone.layers]
    first = names.index(first_layer) if first_layer else 0
    backbone.trainable = True
    for number, layer in enumerate(backbone.layers):
        layer.trainable = number >= first
    freeze_normalization(backbone)

    # The learning rate rises from 0 over the first tenth of the steps, and then falls back.
    tenth = epochs * len(train) / 10
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, 9 * tenth, warmup_target=1e-4, warmup_steps=tenth
    )
    # Only compiling again makes the change of `trainable` take effect.
    model.compile(keras.optimizers.Adam(rate), loss, metrics=metrics, jit_compile=False)
    best = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
    return model.fit(
        train, validation_data=val, epochs=epochs, callbacks=[best], shuffle=False, verbose=0
    )
