# Recipe, ready to copy: turn a grid's output back into boxes
import numpy as np
import tensorflow as tf


def to_boxes(output, min_score=0.4, max_overlap=0.4):
    """Return one image's normalized boxes, class ids and scores, the most confident first.

    Assumes [rows, columns, 4 + classes], as cell_loss trains it. Of boxes whose IoU is above
    max_overlap, only the best is kept.
    """
    grid = output.shape[:2]
    middles = np.stack(np.indices(grid), axis=-1) + 0.5
    centres, sizes = middles + output[..., :2], np.exp(output[..., 2:4])  # in cells
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)
    boxes = (corners / (*grid, *grid)).reshape(-1, 4).clip(0, 1).astype(np.float32)

    # Each cell's likeliest class, other than the background, which is class 0.
    chances = tf.nn.softmax(output[..., 4:]).numpy().reshape(len(boxes), -1)
    labels, scores = chances[:, 1:].argmax(1) + 1, chances[:, 1:].max(1)

    limits = float(max_overlap), float(min_score)
    kept = tf.image.non_max_suppression(boxes, scores, 100, *limits).numpy()
    return {"boxes": boxes[kept], "box_labels": labels[kept], "scores": scores[kept]}
