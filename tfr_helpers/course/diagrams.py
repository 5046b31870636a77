"""The lessons' diagrams of mechanisms."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle

from tfr_helpers.course.canvas import canvas
from tfr_helpers.course.pictures import BLUE, GREEN, GREY, ORANGE, PURPLE

Numbers = Sequence[float]


def journey() -> None:
    """From image files to a model."""
    with canvas(92, 21) as draw:
        for number in range(9):
            draw.box(1 + 4.6 * (number % 3), 2 + 4 * (number // 3), 4, 3.2, "img", GREY, size=7)
        for row in range(2):
            for column in range(6):
                draw.box(
                    27 + 3 * column,
                    3.5 + 5 * row,
                    3,
                    3.2,
                    color=(BLUE, ORANGE)[(0b011010_100101 >> 6 * row + column) & 1],
                )
        for step in range(4):
            draw.box(58 + 1.2 * step, 2.5 + 1.2 * step, 7, 6.5, color=(BLUE, ORANGE)[step % 2])
        draw.box(80, 4, 11, 7, "model.fit", GREEN)
        for start, end, verb in ((15.5, 26, "write\nonce"), (46, 57, "read in\neach epoch"), (69.5, 79, "train")):
            draw.arrow(start, 7.6, end, 7.6)
            draw.text((start + end) / 2, 6.6, verb, va="bottom")
        draw.text(7.6, 17.5, "many small files,\nlabels apart")
        draw.text(36, 17.5, "a few shards of records,\neach an image with its label")
        draw.text(63, 17.5, "batches\nof tensors")


def three_ways_in() -> None:
    """Constants, feeding and reading: where the data is, and who moves it."""
    ways = (
        ("1. Constant", "", "all the images", "copied in once,\nwhen the graph is built"),
        ("2. Feeding", "a batch, in NumPy", "placeholder", "Python hands over\neach batch"),
        ("3. Reading", "files on disk", "reader", "the graph fetches\nits own batches"),
    )
    with canvas(92, 29) as draw:
        for number, (title, outside, inside, remark) in enumerate(ways):
            x = 1 + 31 * number
            draw.text(x + 14, 1.5, title, weight="bold")
            draw.box(x, 10, 28, 12.5, color="white")
            draw.text(x + 0.7, 11.2, "graph", ha="left", style="italic")
            draw.box(x + 6.5, 11.5, 15, 3.6, inside, BLUE if outside else ORANGE)
            draw.box(x + 6.5, 17.8, 15, 3.6, "model", GREEN)
            draw.arrow(x + 14, 15.1, x + 14, 17.8)
            if outside:
                draw.box(x + 6.5, 3.6, 15, 3.6, outside, ORANGE)
                draw.arrow(x + 14, 7.2, x + 14, 11.5)
            draw.text(x + 14, 25.8, remark)


def record_bytes(record: bytes) -> None:
    """One short record, byte by byte, as it stands in its file."""
    fields = (
        (8, "length of the payload", BLUE),
        (4, "its checksum", ORANGE),
        (len(record) - 16, "payload: here, a serialized Example", GREEN),
        (4, "its checksum", ORANGE),
    )
    with canvas(92, 11) as draw:
        step, start = 90 / len(record), 0
        for size, title, color in fields:
            for at in range(start, start + size):
                draw.box(1 + at * step, 4, step, 3, f"{record[at]:02x}", color, size=7.5, family="monospace")
                if color == GREEN and chr(record[at]).isalpha():
                    draw.text(1 + (at + 0.5) * step, 8.4, chr(record[at]), family="monospace")
            draw.text(1 + (start + size / 2) * step, 2.3, title)
            start += size


def queue_pipeline() -> None:
    """The two queues of a TensorFlow 1 input pipeline, and the threads that move things between them."""
    with canvas(94, 27) as draw:
        draw.box(1, 9, 8, 6, "file\nnames", GREY)
        draw.arrow(9, 12, 18, 12, color="#c8501e")
        for slot in range(4):
            draw.box(18 + 2.5 * slot, 9.5, 2.5, 5, color=BLUE if slot else "white")
        for lane in (5, 10, 15):
            draw.arrow(28, 12, 34, lane + 2, color="#c8501e")
            draw.box(34, lane, 19, 4, "read, parse, decode", ORANGE)
            draw.arrow(53, lane + 2, 59, 12, color="#c8501e")
        for slot in range(7):
            draw.box(59 + 2.5 * slot, 9.5, 2.5, 5, color=PURPLE if slot > 1 else "white")
        draw.arrow(76.5, 12, 83, 12)
        draw.box(83, 9, 10, 6, "training\nstep", GREEN)
        for x, text in (
            (13.5, "1 runner\nthread"),
            (43.5, "num_threads runner threads"),
            (86, "your thread:\nsession.run"),
        ):
            draw.text(x, 2.8, text, color="#c8501e" if x < 80 else "#222222")
        draw.text(23, 18, "queue of\nfile names")
        draw.text(67.7, 18, "queue of examples,\nup to capacity")
        draw.text(
            47,
            24.5,
            "A thread waits while the queue ahead is full, or the one behind is empty. A Coordinator stops them all.",
        )


def shuffle_buffer() -> None:
    """A buffer of four, part of the way through twelve records."""
    with canvas(92, 17) as draw:
        for x, numbers, color in ((1, (11, 10, 9, 8, 7), GREY), (37, (6, 1, 5, 3), ORANGE), (72, (4, 0, 2), GREEN)):
            for slot, number in enumerate(numbers):
                draw.box(x + 4.5 * slot, 5, 4.5, 4.5, str(number), color)
        draw.arrow(24, 7.2, 36.5, 7.2)
        draw.arrow(55.5, 7.2, 71.5, 7.2)
        draw.text(30, 3.6, "the next one\nfills the gap")
        draw.text(63.5, 3.6, "one leaves,\nchosen at random")
        for x, text in ((12, "still in the file"), (46, "buffer of 4"), (79, "already given out")):
            draw.text(x, 11.5, text)
        draw.text(
            46,
            15.3,
            "Record 11 cannot leave before it has come in: nothing moves forward by more than the buffer's size.",
        )


def prefetch() -> None:
    """Preparing batches and training on them, in turn and overlapped."""
    with canvas(92, 25) as draw:
        for top, title, period in (
            (1, "Without prefetch: each waits for the other", 19),
            (13.5, "With prefetch: the slower one sets the pace", 11),
        ):
            draw.text(1, top + 0.5, title, ha="left", weight="bold")
            draw.text(1, top + 4, "input", ha="left")
            draw.text(1, top + 7.6, "model", ha="left")
            for step in range(4):
                draw.box(8 + period * step, top + 2.4, 8, 3.2, f"read {step + 1}", ORANGE)
                draw.box(16 + period * step, top + 6, 11, 3.2, f"train {step + 1}", GREEN)
        draw.arrow(68, 22.5, 84, 22.5)
        draw.text(76, 20.8, "time")


def box_conventions(image: Any, voc: Numbers, coco: Numbers, yolo: Numbers, table: Numbers) -> None:
    """One box as four formats state it. Each panel is drawn from its own format's numbers."""
    width, height = image.size
    x, y, w, h = (value * side for value, side in zip(yolo, (width, height) * 2, strict=True))
    panels: tuple[tuple[str, Numbers, list[Numbers], Numbers | None], ...] = (
        ("Pascal VOC: two corners, in pixels", voc, [voc[:2], voc[2:]], None),
        ("COCO: top left, width, height, in pixels", coco, [coco[:2]], coco),
        ("YOLO: centre, width, height, normalized", yolo, [(x, y)], (x - w / 2, y - h / 2, w, h)),
        ("CSV: as its header says; here two corners", table, [table[:2], table[2:]], None),
    )
    _, axes = plt.subplots(2, 2, figsize=(7.4, 5.6), layout="constrained")
    for axis, (title, numbers, points, sized) in zip(axes.flat, panels, strict=True):
        left, top, across, down = sized or (*numbers[:2], numbers[2] - numbers[0], numbers[3] - numbers[1])
        axis.imshow(image, extent=(0, width, height, 0))
        axis.add_patch(Rectangle((left, top), across, down, fill=False, color="#ffd400", lw=1.5))
        axis.scatter(*zip(*points, strict=True), color="#ff3b1f", edgecolor="white", s=60, zorder=4)
        if sized:
            px, py = points[0]
            for start, end in (((left, py), (left + across, py)), ((px, top), (px, top + down))):
                axis.annotate(
                    "",
                    end,
                    start,
                    arrowprops={"arrowstyle": "<->", "color": "#ff3b1f", "lw": 2, "shrinkA": 0, "shrinkB": 0},
                )
        axis.set(xlim=(0, min(width, 1.35 * voc[2])), ylim=(min(height, 1.25 * voc[3]), 0))  # a small box comes near
        axis.set_title(f"{title}\n{', '.join(f'{value:.3g}' for value in numbers)}")
    plt.show()


def three_splits() -> None:
    """What each split is used for, and how often."""
    uses = (
        (1, 44, "train", BLUE, "The model learns its weights\nfrom these, in every epoch"),
        (45, 23, "val", ORANGE, "You compare models on these,\nafter every experiment"),
        (68, 23, "test", GREEN, "The chosen model is scored\non these, once"),
    )
    with canvas(92, 15) as draw:
        for x, width, name, color, use in uses:
            draw.box(x, 1, width, 4.5, name, color, weight="bold")
            draw.arrow(x + width / 2, 5.5, x + width / 2, 9)
            draw.text(x + width / 2, 11.5, use)


def three_ways_out() -> None:
    """Which steps from a photo to its answer lie inside each kind of model file."""
    steps = ("decode, and\nturn upright", "resize, and scale\nthe pixels", "the network", "names, a mask\nor boxes")
    ways = {
        "Model folder": ("predict.py", "predict.py", "model.keras", "predict.py"),
        "SavedModel": ("inside",) * 4,
        "LiteRT": ("your app", "your app", "inside", "your app"),
    }
    colors = {"predict.py": BLUE, "your app": ORANGE}
    with canvas(92, 23) as draw:
        for column, step in enumerate(steps):
            x = 15 + 19.5 * column
            draw.text(x + 8, 3, step)
            for row, places in enumerate(ways.values()):
                y = 7 + 5.2 * row
                draw.box(x, y, 16, 3.8, places[column], colors.get(places[column], GREEN))
                if column:
                    draw.arrow(x - 3.5, y + 1.9, x, y + 1.9)
        for row, name in enumerate(ways):
            draw.text(1, 8.9 + 5.2 * row, name, ha="left", weight="bold")
