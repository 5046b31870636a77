"""Small replicas of well-known data sets go from their own table to a trained model, and to predictions by name.

Each image's colour tells its label, so a model can only learn if every label has stayed with its image.
"""

import keras
import numpy as np
import pytest

import tfr_helpers as tfr
from tests.support import by_name, save

SPLIT = {"train": 0.75, "val": 0.25}
COUNT = 96


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paint(path, levels):
    save(path, np.broadcast_to(np.uint8(np.multiply(levels, 255)), (10, 12, 3)).copy())


def trained(train, outputs, loss, rate=0.3, **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(outputs)])
    model.compile(keras.optimizers.Adam(rate), loss)
    model.fit(train.repeat(40), shuffle=False, verbose=0, **options)
    return model


def predictions(model, split):
    found = {}
    for batch in tfr.batches("out", split, as_dict=True).as_numpy_iterator():
        found |= zip(map(bytes.decode, batch["name"]), model.predict_on_batch(batch["image"]), strict=True)
    return found


def test_planet_has_a_column_of_words(tmp_path):
    words = np.array(["haze", "primary", "water"])
    truth = {f"train_{n}": np.array([n & 1, n >> 1 & 1, n % 8 > 3 or n % 8 == 0], bool) for n in range(COUNT)}
    rows = ["image_name,tags"]
    for name, has in truth.items():
        paint(tmp_path / "train-jpg" / f"{name}.jpg", has)
        rows.append(f"{name},{' '.join(words[has])}")
    (tmp_path / "train_v2.csv").write_text("\n".join(rows))

    planet = tfr.from_list("train_v2.csv", "train-jpg", label_mode="tags")
    tfr.write(planet, "out", split=SPLIT)
    train = tfr.batches("out", "train", batch_size=16, shuffle=True, seed=0)
    model = trained(train, 3, keras.losses.BinaryCrossentropy(from_logits=True))

    classes, found = np.array(tfr.class_names("out")), predictions(model, "val")
    assert len(found) == COUNT // 4
    assert {name: set(classes[scores > 0]) for name, scores in found.items()} == {
        name: set(words[truth[name]]) for name in found
    }


@pytest.mark.parametrize("table", ["list_attr_celeba.txt", "list_attr_celeba.csv"])
def test_celeba_has_columns_of_one_and_minus_one(tmp_path, table):
    columns = ["5_o_Clock_Shadow", "Smiling", "Young"]
    truth = {f"{n + 1:06}.jpg": np.array([n & 1, n >> 1 & 1, n >> 2 & 1]) for n in range(COUNT)}
    text, csv = [str(COUNT), " ".join(columns) + " "], ["image_id," + ",".join(columns)]
    for name, has in truth.items():
        paint(tmp_path / "img_align_celeba" / name, has)
        text.append(name + "".join(f" {2 * value - 1:2}" for value in has))
        csv.append(name + "".join(f",{2 * value - 1}" for value in has))
    (tmp_path / table).write_text("\r\n".join(text if table.endswith("txt") else csv))

    faces = tfr.from_list(table, "img_align_celeba", label_mode="tags")
    tfr.write(faces, "out", split=SPLIT)
    train = tfr.batches("out", "train", batch_size=16, shuffle=True, seed=0)
    model = trained(train, 3, keras.losses.BinaryCrossentropy(from_logits=True))

    found = predictions(model, "val")
    assert tfr.class_names("out") == columns and len(found) == COUNT // 4
    assert {name: list(scores > 0) for name, scores in found.items()} == {name: list(truth[name]) for name in found}


def test_an_age_table_has_a_number(tmp_path):
    truth = {f"{n}.png": 1 + n * 88 // (COUNT - 1) for n in range(COUNT)}  # sorted, and with 89 values
    for name, age in truth.items():
        paint(tmp_path / "faces" / name, age / 100)
    rows = [f"{name},{age},{'fm'[age % 2]}" for name, age in truth.items()]
    (tmp_path / "ages.csv").write_text("\n".join(["file,age,gender", *rows]))

    ages = tfr.from_list("ages.csv", "faces", label_column="age", label_mode="number")
    tfr.write(ages, "out", split=SPLIT)
    train = tfr.batches("out", "train", batch_size=8, shuffle=True, seed=0)
    model = trained(train, 1, "mse", rate=3.0)

    found = {name: age.item() for name, age in predictions(model, "val").items()}
    assert len(found) == COUNT // 4
    assert found == pytest.approx({name: truth[name] for name in found}, abs=2)


def test_a_melanoma_table_has_bare_ids_patients_and_empty_cells(tmp_path):
    rows = ["image_name,patient_id,sex,age_approx,anatom_site_general_challenge,diagnosis,benign_malignant,target"]
    truth = {}
    for n in range(COUNT):
        target = truth[f"ISIC_{n:07}"] = int(n % 6 == 0)
        paint(tmp_path / f"jpeg/train/ISIC_{n:07}.jpg", [target, 0.5, n / COUNT])
        sex, age, site = ("", "", "") if n == 7 else ("male", "45.0", "head/neck")
        rows.append(f"ISIC_{n:07},IP_{n // 4:07},{sex},{age},{site},unknown,{['benign', 'malignant'][target]},{target}")
    (tmp_path / "train.csv").write_text("\n".join(rows))

    moles = tfr.from_list("train.csv", "jpeg/train", label_column="target", extras=["patient_id", "sex", "age_approx"])
    tfr.write(moles, "out", split=SPLIT, group="patient_id")
    train = tfr.batches("out", "train", batch_size=16, shuffle=True, seed=0)
    weights = {n: 1 / count for n, count in enumerate(tfr.inspect("out").classes_by_split["train"].values())}
    model = trained(train, 2, keras.losses.SparseCategoricalCrossentropy(from_logits=True), class_weight=weights)

    found = {name: scores.argmax() for name, scores in predictions(model, "val").items()}
    assert found == {name: truth[name] for name in found} and set(found.values()) == {0, 1}
    assert weights[1] > 3 * weights[0]
    patients = [{example["patient_id"] for example in by_name("out", split).values()} for split in SPLIT]
    assert len(patients[0]) + len(patients[1]) == len(patients[0] | patients[1]) == COUNT // 4
    empty = by_name("out")["ISIC_0000007"]
    assert empty["sex"] == b"" and np.isnan(empty["age_approx"])
