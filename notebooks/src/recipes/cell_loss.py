# Recipe, ready to copy: the loss of a grid detector
import keras
import tensorflow as tf


def cell_loss(cells, output):
    """Return the error in class of all cells, plus that in box of the cells with an object.

    Assumes cells from to_cells, and an output with the same four numbers and then class logits.
    """
    label, has_object = cells[..., 4], tf.cast(cells[..., 4] > 0, tf.float32)
    wrong_class = keras.losses.sparse_categorical_crossentropy(
        label, output[..., 4:], from_logits=True
    )
    wrong_class *= 1 - tf.exp(-wrong_class)  # focal loss: the many easy cells count for little

    size = tf.exp(cells[..., 2:4])
    wrong_centre = 2 * tf.abs(output[..., :2] - cells[..., :2]) / size
    wrong_size = tf.abs(output[..., 2:4] - cells[..., 2:4])
    wrong_box = has_object * tf.reduce_sum(wrong_centre + wrong_size, axis=-1)
    return tf.reduce_sum(wrong_class + wrong_box) / tf.maximum(tf.reduce_sum(has_object), 1)
