"""Make the README's picture, `docs/results.jpg`, by running the three projects: python notebooks/lead_picture.py"""

import base64
import io
import tempfile

import nbformat
from build import HERE, assemble, run, sources
from PIL import Image

# Each draws predictions for the first validation images, so none is picked for being good.
CELLS = {
    "12": """
titles = [f"{classes[one.argmax()]}, {one.max():.0%}" for one in chances[:5]]
print(f"accuracy {accuracy:.2f}", *names[:5])
crops = next(iter(tfr.batches(RECORDS, "val", size=(200, 220), resize="crop", batch_size=5)))
tfr.show(crops, titles=titles, columns=5)
""",
    "13": """
images, _ = next(iter(tfr.batches(RECORDS, "val", size=(256, 256), batch_size=5)))
masks = tf.image.resize(model.predict_on_batch(tf.image.resize(images, size)), (256, 256))
print(f"mean IoU {ious.mean():.2f}")
tfr.show((images, tf.argmax(masks, -1)[..., None]), classes=CLASSES, titles=[""] * 5, columns=5)
""",
    "14": """
drawn = [one | to_boxes(output) for one, output in zip(val, outputs) if len(one["boxes"]) > 3]
print(f"mAP at IoU 0.5 {at_half:.2f}")
tfr.show(iter(drawn[:2]), classes=classes, titles=["", ""])
""",
}


def row_of(lesson: str) -> Image.Image:
    notebook = assemble(next(source for source in sources() if source.name.startswith(lesson)))
    end = next(n for n, cell in enumerate(notebook.cells) if "own-data" in cell.metadata.get("tags", []))
    notebook.cells[end:] = [nbformat.v4.new_code_cell(CELLS[lesson])]
    with tempfile.TemporaryDirectory() as folder:
        run(notebook, folder)
    printed, figure = notebook.cells[-1].outputs
    print(lesson, printed.text, end="")
    return Image.open(io.BytesIO(base64.b64decode(figure.data["image/jpeg"])))


if __name__ == "__main__":
    rows = [row_of(lesson) for lesson in CELLS]
    picture = Image.new("RGB", (max(row.width for row in rows), sum(row.height for row in rows)), "white")
    top = 0
    for row in rows:
        picture.paste(row, ((picture.width - row.width) // 2, top))
        top += row.height
    picture.save(HERE.parent / "docs/results.jpg", quality=90)
