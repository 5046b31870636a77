"""The same boxes as Pascal VOC, COCO, YOLO and a CSV table."""

import json

Objects = list[tuple[str, tuple[int, ...]]]  # a class, and x1, y1, x2, y2 in pixels


def in_four_formats(images: dict[str, Objects], coco_ids: dict[str, int], width: int, height: int) -> dict[str, bytes]:
    """`images` has the objects of each JPEG, by the stem of its name."""
    classes = list(coco_ids)
    texts = {"classes.txt": "".join(f"{name}\n" for name in classes)}
    rows = ["filename,width,height,class,xmin,ymin,xmax,ymax"]
    coco = {"images": [], "annotations": [], "categories": [{"id": n, "name": name} for name, n in coco_ids.items()]}
    for number, (stem, objects) in enumerate(images.items()):
        coco["images"].append({"id": number, "file_name": f"{stem}.jpg", "width": width, "height": height})
        xml = [f"<filename>{stem}.jpg</filename>", f"<size><width>{width}</width><height>{height}</height></size>"]
        texts[f"labels/{stem}.txt"] = ""
        rows += [] if objects else [f"{stem}.jpg,{width},{height},,,,,"]
        for name, (x1, y1, x2, y2) in objects:
            sides = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
            xml.append(f"<object><name>{name}</name><bndbox>{sides}</bndbox></object>")
            fractions = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
            texts[f"labels/{stem}.txt"] += f"{classes.index(name)} {' '.join(f'{v:.6f}' for v in fractions)}\n"
            rows.append(f"{stem}.jpg,{width},{height},{name},{x1},{y1},{x2},{y2}")
            annotation = {"image_id": number, "category_id": coco_ids[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            coco["annotations"].append({"id": len(rows), **annotation, "area": (x2 - x1) * (y2 - y1), "iscrowd": 0})
        texts[f"annotations/{stem}.xml"] = "<annotation>\n" + "".join(f"  {line}\n" for line in xml) + "</annotation>\n"
    texts |= {"coco.json": json.dumps(coco), "boxes.csv": "\n".join(rows) + "\n"}
    return {name: text.encode() for name, text in texts.items()}
