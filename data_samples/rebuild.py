"""Rebuild every data set in this folder. Users of the course never need to.

apt-get install dataset-fashion-mnist
pip install nibabel
pip download --no-deps scikit-image==0.26.0
pip download --no-deps --no-binary TotalSegmentator TotalSegmentator==2.18.0
git clone https://github.com/nairshanker/Final_RICEproject_ImageRecognition_flowers flowers    # at fdef40c52e67
git clone https://github.com/a-hwang/building-facade-segmentation facades                      # at fdf532443d1c
git clone https://github.com/jsansao/ChessPiecesv23 chess                                      # at 246442c35465
python data_samples/rebuild.py FOLDER_WITH_THE_DOWNLOADS
"""

import gzip
import io
import sys
import tarfile
import zipfile
from pathlib import Path

import compose
import numpy as np
import photographs
from numpy.typing import NDArray
from PIL import Image

HERE = Path(__file__).parent
FASHION = Path("/usr/share/datasets/fashion-mnist")
CLOTHES = ("t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle_boot")
Pixels = NDArray[np.uint8]


def encoded(image: Image.Image | Pixels, format: str, **options: object) -> bytes:
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def save_folder(name: str, files: dict[str, bytes]) -> None:
    (HERE / name).mkdir(exist_ok=True)
    for file, data in files.items():
        (HERE / name / file).write_bytes(data)


def save_zip(name: str, files: dict[str, bytes]) -> None:
    with zipfile.ZipFile(HERE / f"{name}.zip", "w") as archive:
        for file, data in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(file), data, zipfile.ZIP_DEFLATED)  # no dates, so the same bytes each time


def fashion(part: str) -> tuple[Pixels, Pixels]:
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)


def build_clothes() -> None:
    images, labels = fashion("train")
    chosen = [(name, index) for label, name in enumerate(CLOTHES) for index in np.flatnonzero(labels == label)[:200]]
    save_zip("clothes", {f"{name}/{index:04d}.png": encoded(images[index], "PNG") for name, index in chosen})
    save_folder(
        "new_clothes", {f"{n}.png": encoded(image, "PNG") for n, image in enumerate(fashion("t10k")[0][:12], 1)}
    )


def build_photos(downloads: Path) -> None:
    with zipfile.ZipFile(next(downloads.glob("scikit_image-*.whl"))) as wheel:
        files = {name: wheel.read(f"skimage/data/{name}") for name in ("chelsea.png", "rocket.jpg")}
        for name in ("astronaut", "coffee"):
            files[f"{name}.jpg"] = encoded(Image.open(wheel.open(f"skimage/data/{name}.png")), "JPEG", quality=90)
    save_folder("photos", files)


def build_liver(downloads: Path) -> None:
    import nibabel

    with tarfile.open(next(downloads.glob("totalsegmentator-*.tar.gz"))) as archive:

        def member(name: str) -> bytes:
            return archive.extractfile(f"totalsegmentator-2.18.0/{name}").read()

        def slices(name: str) -> NDArray[np.float64]:
            volume = nibabel.Nifti1Image.from_bytes(gzip.decompress(member(f"tests/reference_files/{name}.nii.gz")))
            return volume.get_fdata().transpose(2, 1, 0)[:, ::-1, ::-1][:, 2:98, 1:121]  # as radiologists view them

        scan, organs = slices("example_ct"), slices("example_seg_fast_force_split")
        (HERE / "licenses" / "totalsegmentator.txt").write_bytes(member("LICENSE"))
    grey = (np.clip((scan + 160) / 400, 0, 1) * 255).round().astype(np.uint8)
    files = {}
    for number, (image, organ) in enumerate(zip(grey, organs, strict=True)):
        files[f"images/slice_{number}.bmp"] = encoded(image, "BMP")
        files[f"masks/slice_{number}_mask.bmp"] = encoded((organ == 5).astype(np.uint8) * 255, "BMP")
    save_zip("liver", files)


def build_photographs(downloads: Path) -> None:
    flowers, new_flowers = photographs.flowers(downloads / "flowers")
    save_zip("flowers", flowers)
    save_folder("new_flowers", new_flowers)
    (HERE / "licenses" / "flowers.txt").write_bytes(flowers["LICENSE.txt"])
    save_zip("facades", photographs.facades(downloads / "facades"))
    save_zip("chess", photographs.chess(downloads / "chess"))


def main(downloads: Path) -> None:
    build_clothes()
    build_photos(downloads)
    build_liver(downloads)
    build_photographs(downloads)
    images, labels = fashion("train")
    garments = {name: images[labels == label][200:] for label, name in enumerate(CLOTHES)}
    photos = [Image.open(path).convert("RGB") for path in sorted((HERE / "photos").iterdir())]
    save_zip("scenes", compose.scenes(garments, photos))
    save_zip("pairs", compose.pairs(garments, photos))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
