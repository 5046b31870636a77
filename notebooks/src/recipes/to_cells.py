# Recipe, ready to copy: turn boxes into a target for each cell of a grid
import tensorflow as tf


def to_cells(boxes, labels, grid):
    """Return [b, rows, columns, 5]: a box's offset in y and x, its log height and width, its class.

    Assumes normalized boxes [b, n, 4], labels [b, n] from 1 and padded with -1, and a grid of
    (rows, columns). Lengths are in cells. A cell with no object has class 0.
    """
    boxes = tf.pad(boxes, [[0, 0], [0, 1], [0, 0]])  # one more, in case no image has a box
    labels = tf.pad(labels, [[0, 0], [0, 1]])
    top_left, bottom_right = boxes[..., :2] * grid, boxes[..., 2:] * grid
    centres, sizes = (top_left + bottom_right) / 2, bottom_right - top_left  # [b, n, 2]

    rows, columns = tf.meshgrid(tf.range(grid[0]), tf.range(grid[1]), indexing="ij")
    middles = tf.cast(tf.stack([rows, columns], axis=-1), tf.float32) + 0.5  # [rows, columns, 2]

    # A box claims the cells in its middle half, and at least the one that holds its centre.
    reach = tf.maximum(sizes / 4, 0.6)[:, None, None]
    distances = tf.abs(centres[:, None, None] - middles[:, :, None])  # [b, rows, columns, n, 2]
    is_near = tf.reduce_all(distances <= reach, axis=-1)
    claims = is_near & (labels[:, None, None] > 0)  # [b, rows, columns, n]; padding claims nothing

    # Where boxes overlap, a cell takes the smallest, since a larger one has other cells too.
    areas = tf.reduce_prod(sizes, axis=-1)[:, None, None]
    taken = tf.argmin(tf.where(claims, areas, float("inf")), axis=-1)  # [b, rows, columns]

    offset = tf.gather(centres, taken, batch_dims=1) - middles
    log_size = tf.math.log(tf.gather(sizes, taken, batch_dims=1) + 1e-3)
    label = tf.cast(tf.gather(labels, taken, batch_dims=1), tf.float32)
    label = tf.where(tf.reduce_any(claims, axis=-1), label, 0)
    return tf.concat([offset, log_size, label[..., None]], axis=-1)
