# Recipe, ready to copy: fine-tune a pretrained network
import keras


def fine_tune(model, backbone, train, val, loss, epochs, first_layer=None, metrics=None):
    """Unfreeze the backbone from first_layer on, or all of it; train; and return the history.

    Assumes that the model's head is trained already, and that train knows its length. The model
    ends with the weights of the epoch that had the lowest validation loss.
    """
    names = [layer.name for layer in backbone.layers]
    first = names.index(first_layer) if first_layer else 0
    backbone.trainable = True
    for number, layer in enumerate(backbone.layers):
        # Batch normalization keeps the statistics of ImageNet, which small batches would spoil.
        is_normalization = isinstance(layer, keras.layers.BatchNormalization)
        layer.trainable = number >= first and not is_normalization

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
