# Recipe, ready to copy: turn boxes into a target for each cell of a grid
import tensorflow as tf


def to_cells(boxes, labels, grid):
    """Return [b, rows, columns, 5]: a box's offset in y and x, its log height and width, its class.

    Assumes normalized boxes [b, n, 4], labels [b, n] from 1 and padded with -1, and a grid of
    (rows, columns). Lengths are in cells. A cell with no object has class 0.
    """
    boxes = tf.pad(boxes, [[0, 0], [0, 1], [0, 0]])  # one more, in case no image has a box
    labels = tf.pad(labels, [[0, 0], [0, 1]])
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2 * grid
    sizes = (boxes[..., 2:] - boxes[..., :2]) * grid
    cells = tf.stack(tf.meshgrid(tf.range(grid[0]), tf.range(grid[1]), indexing="ij"), axis=-1)
    cells = tf.cast(cells, tf.float32) + 0.5

    # A box reaches the cells in its middle half, and at least the one that holds its centre.
    reach = tf.maximum(sizes / 4, 0.6)[:, None, None]
    offsets = centres[:, None, None] - cells[:, :, None]  # [b, rows, columns, n, 2]
    reaches = tf.reduce_all(tf.abs(offsets) <= reach, axis=-1) & (labels[:, None, None] > 0)

    # Where boxes overlap, a cell takes the smallest, since a larger one has other cells too.
    areas = tf.where(reaches, tf.reduce_prod(sizes, axis=-1)[:, None, None], float("inf"))
    taken = tf.argmin(areas, axis=-1)
    centre, size, label = (tf.gather(x, taken, batch_dims=1) for x in (centres, sizes, labels))
    label = tf.where(tf.reduce_any(reaches, axis=-1), tf.cast(label, tf.float32), 0)
    return tf.concat([centre - cells, tf.math.log(size + 1e-3), label[..., None]], axis=-1)
