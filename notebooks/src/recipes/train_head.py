# Recipe, ready to copy: train a new head on a frozen network
import math

import keras
import numpy as np


def train_head(backbone, head, train, val, loss, epochs, learning_rate=0.01, metrics=None):
    """Run the backbone over the images once, train the head on its features, return the history.

    Assumes datasets of (images, targets) batches, whose features all fit in memory together.
    """

    def features_of(batches):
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
