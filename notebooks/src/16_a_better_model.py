# %% [markdown]
"""
# 16 · A better model

**My model is not good enough: what now?**

You could change the model, collect more photos, or correct your labels. Each costs time, and a score can
rise by luck alone. In this project you try each of them in seconds, and learn to tell a gain from luck. It
builds on [lesson 12](12_transfer_learning.ipynb), and downloads two pretrained networks once, of 47 and 88 MB.
"""

# %% tags=["setup"]
NEEDS = {"huggingface_hub": "huggingface-hub", "safetensors": "safetensors"}

# %%
from tfr_helpers import course

course.start("16")

import runpy

import keras
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import tfr_helpers as tfr
from tfr_helpers.course import diagrams

# %%
SIDE = 168  # larger photos often give a better score, and take longer
RESNET = "timm/resnet18.a1_in1k"  # a name on Hugging Face, or a folder with the weights
DINOV2 = "facebook/dinov2-small"

# %% [markdown]
"""
## Three splits

So far we have held back one split, for validation. But whenever you keep a change because the validation
score went up, you fit your model a little to those photos too. After many such choices, that score is
higher than the model will get on new photos. So we hold back a third split, the *test split*, and ask for
its score only once, at the very end.
"""

# %% alt=["Diagram of three splits. The model learns from train, models are compared on val, and the chosen one is scored once on test."]
diagrams.three_splits()

# %% [markdown]
"""
We take the 600 flowers, by [these photographers](../data_samples/licenses/flowers.txt). Photos from the web
often come twice, cropped and saved again. We want to practise finding such copies, so **we add ten on
purpose** before we split. We call that *planting* them. Their names start with `copy_of_`.
"""

# %%
flowers = tfr.sample_data("flowers", copy_to="scratch/16")
for path in sorted(flowers.glob("*/[0-9]*.jpg"))[::60]:
    photo = Image.open(path)
    smaller = photo.crop((8, 8, photo.width - 8, photo.height - 8))
    smaller.save(path.with_name(f"copy_of_{path.name}"), quality=70)

RECORDS = "scratch/16/records"
tfr.write(flowers, RECORDS, split={"train": 0.6, "val": 0.2, "test": 0.2})

# %% [markdown]
"""
## Store the features, and an experiment takes seconds

A frozen backbone turns a photo into a few hundred numbers, its *features*. That is nearly all the work of
training, and it gives the same result each time. So we do it once, and store each photo's features as a
record, with its label and its file's name. ResNet-18 divides the photo into squares of 32 by 32 pixels, and
gives 512 features for each square. We average each feature over all the squares, which leaves one list of
512.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import write_features

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import read_features


# %%
def features_of(backbone, records, size):
    """Return {split: its names, labels and features}. The files go beside the records."""
    found = {}
    for split in ("train", "val", "test"):
        batches = tfr.batches(records, split, size=size, batch_size=16, as_dict=True)
        file = f"{records}_features/{backbone.name}_{split}.tfrecord"
        write_features(backbone, course.progress(batches, f"{backbone.name} on {split}"), file)
        found[split] = read_features(file)
    return found


# %%
classes, size = tfr.class_names(RECORDS), (SIDE, SIDE)
from_resnet = features_of(course.resnet18(RESNET), RECORDS, size)
train, val = from_resnet["train"], from_resnet["val"]
{key: values.shape for key, values in train.items()}

# %% [markdown]
"""
What is left to train is the *head*: the last layer, which goes from the features to the classes.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import head_for

# %% tags=["nbval-ignore-output"] alt=["Learning curves that overfit. Training accuracy reaches 1, and validation accuracy stays near 0.85."]
to_validate = val["features"], val["labels"]
head = head_for(train, len(classes), epochs=60, validation_data=to_validate, **course.watched())

last = {name: values[-1] for name, values in head.history.history.items()}
assert last["accuracy"] > last["val_accuracy"] + 0.08, "With these settings, the head overfits."

# %% [markdown]
"""
The head is soon right on nearly every training photo, and its training loss goes on falling. But on the
validation photos it stops improving early. From there on it learns what is special to its training photos,
which is no help with others. This is *overfitting*, and the gap between the two curves shows how much of it
there is.

| Your curves | Their name | What may help |
|:--|:--|:--|
| Training is good, and validation is much worse | Overfitting | More photos, augmentation, dropout, a stronger backbone |
| Both are poor | Underfitting | More epochs, larger images, fine-tuning, a stronger backbone |

*Dropout* sets a random share of the features to zero at each training step, so that the head cannot rely on
just a few. Below we try dropout, the number of photos, and a stronger backbone. Augmentation and
fine-tuning change the features at each step, so they need the photos themselves, as in lesson 12.

## One change at a time

Training is partly random: the *seed* decides the first weights, and the order of the photos. So the same
experiment gives another score with another seed. We run each one with three seeds. Suppose that they score
84%, 85% and 87%. If a change then gives 86%, that may be luck. If it gives 94%, it has really helped.

`experiment` trains a head with each seed, and returns which of the validation photos each head got right.
"""


# %%
def is_right(head, photos):
    return np.argmax(head(photos["features"]), axis=1) == photos["labels"]


def experiment(train, val, class_count, **change):
    seeds = course.progress(range(3), "Seed")
    heads = [head_for(train, class_count, seed, verbose=0, **change) for seed in seeds]
    return np.array([is_right(head, val) for head in heads])


def compare(results):
    """Draw a dot for each seed, and a bar at their mean."""
    _, axis = plt.subplots(figsize=(6.5, 0.5 + 0.35 * len(results)))
    for row, right in enumerate(results.values()):
        axis.plot(100 * right.mean(axis=1), row + np.array([-0.15, 0, 0.15]), "o", color="C0")
        axis.plot(100 * right.mean(), row, "k|", markersize=16)
    axis.set_yticks(range(len(results)), results)
    axis.set(xlabel="validation accuracy, in percent", ylim=(len(results) - 0.5, -0.5))
    plt.show()


# %% [markdown]
"""
The *baseline* is the plain head, against which we compare. Each other experiment changes one thing. One has
dropout of half the features. The other has a *hidden layer*, which is one more layer before the last.
"""

# %% tags=["nbval-ignore-output"] alt=["Validation accuracy of three seeds for the baseline, dropout and a hidden layer. The three rows of dots overlap."]
changes = {"baseline": {}, "dropout of 0.5": {"dropout": 0.5}, "a hidden layer": {"hidden": 128}}
results = {name: experiment(train, val, len(classes), **change) for name, change in changes.items()}
compare(results)
assert np.ptp([right.mean() for right in results.values()]) < 0.06, "These changes do little."

# %% [markdown]
"""
Each dot is one seed, and the black line is their mean. Within one experiment, the seed alone moves the
score by several points. The experiments' means differ by much less. So neither change has shown a gain.
That is worth knowing before you spend a day on the head.

## The classic mistake: reporting the best of many scores

We now have nine heads. Why not report the score of the best one? Because it won partly by luck, on just these
photos. We can measure that luck: choose the best head on one half of the validation photos, and then score
it on the other half. The cell does so for a thousand random halves.
"""

# %% tags=["nbval-ignore-output"]
nine_heads, rng = np.concatenate(list(results.values())), np.random.default_rng(0)
where_chosen, elsewhere = [], []
for _ in range(1000):
    one_half, other_half = np.array_split(rng.permutation(len(val["labels"])), 2)
    best = nine_heads[:, one_half].mean(axis=1).argmax()
    where_chosen.append(100 * nine_heads[best, one_half].mean())
    elsewhere.append(100 * nine_heads[best, other_half].mean())

print(f"The best head, where we chose it:  {np.mean(where_chosen):.1f}%")
print(f"The same head, on other photos:    {np.mean(elsewhere):.1f}%")
assert np.mean(where_chosen) > np.mean(elsewhere), "The winner owes a part of its score to luck."

# %% [markdown]
"""
The winner scores less on the other photos. The difference was luck, and it usually grows as you try more things.
So take your final score from photos that you have never used to make a choice.

## Would more photos help?

You cannot train on photos that you do not have. But you can train on fewer, and see how the score climbs
as you add them back. The records are shuffled, so the first rows are a random choice.
"""


# %%
def part_of(photos, rows):
    return {key: values[rows] for key, values in photos.items()}


# %% tags=["nbval-ignore-output"] alt=["Validation accuracy with 45, 90, 180 and all photos. It rises with each row, from under 70% to about 85%."]
by_count = {
    f"{count} photos": experiment(part_of(train, slice(count)), val, len(classes))
    for count in (45, 90, 180)
}
compare(by_count | {f"all {len(train['labels'])}": results["baseline"]})
assert results["baseline"].mean() > by_count["45 photos"].mean(), "More photos should help."

# %% [markdown]
"""
Each row has twice the photos of the row above. Look at the gain between the last two rows. That is a rough
guess at what you would gain by doubling your photos once more. Often you get less. Here the score is still
climbing, so more photos would help. But collecting them takes days, and another backbone can be tried in a
minute.

## A stronger backbone

DINOv2 is a *vision transformer*. It cuts a photo into *patches* of 14 by 14 pixels. These pass through twelve
stages, in which each patch takes in information from all the others. It learnt from 142 million photos. It needs
three or four times as long for a photo as ResNet-18 does.

The first recipe builds its layers, and the second fills them with the published weights. You need not follow
each line: the result is a plain Keras model, with one list of 384 features for a photo.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.backbones import dinov2

# %% tags=["recipe"]
from tfr_helpers.recipes.backbones import pretrained_dinov2

# %% tags=["nbval-ignore-output"] alt=["Validation accuracy of three seeds: about 85% with ResNet-18, and about 94% with DINOv2."]
from_dinov2 = features_of(pretrained_dinov2(dinov2(size), DINOV2), RECORDS, size)
train, val = from_dinov2["train"], from_dinov2["val"]

by_backbone = {"ResNet-18": results["baseline"], "DINOv2": experiment(train, val, len(classes))}
compare(by_backbone)
assert by_backbone["DINOv2"].mean() > by_backbone["ResNet-18"].mean() + 0.03, "It wins on flowers."

# %% [markdown]
"""
This is what a real gain looks like: the worst seed of one row is far above the best of the other. We go on
with DINOv2. But it does not win on all data, so measure it on yours, as the last section does.

## Wrong labels

Most data sets have some. To see whether we can find them, **we plant 30**: we give 30 training photos the
label of another class.
"""

# %%
rng = np.random.default_rng(0)
planted = rng.choice(len(train["labels"]), 30, replace=False)
labels = train["labels"].copy()
labels[planted] = (labels[planted] + rng.integers(1, len(classes), 30)) % len(classes)
spoilt = train | {"labels": labels}

# %% [markdown]
"""
Photos that look alike have similar features. The usual measure is the *cosine similarity*, which is 1 for
the same photo, and near 0 for unrelated ones. The photos that are most similar to a photo are its *nearest
neighbours*. If a photo is labelled as a rose, but nine of its ten nearest neighbours are labelled as
tulips, its label may be wrong. So we let those ten neighbours vote on each photo's label. The vote of a
nearer neighbour counts for more.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import nearest

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import doubtful_labels


# %%
def suspects_in(photos):
    neighbours, _ = nearest(photos["features"], 10)
    return doubtful_labels(photos, neighbours)


def show_suspects(records, suspects):
    classes = tfr.class_names(records)
    titles = [f"{classes[one['label']]}, or {classes[one['suggested']]}?" for one in suspects]
    return tfr.show(records, name=[one["name"] for one in suspects], titles=titles)


# %% tags=["nbval-ignore-output"] alt=["The eight most doubtful photos, each titled with its label, the suggested class and its file."]
suspects = suspects_in(spoilt)
to_check = [one["name"] for one in suspects[:60]]
found = np.isin(train["names"][planted], to_check).sum()
print(f"{found} of the 30 planted labels are among the first 60 suspects. These are the first 8:")
assert found >= 27, "With DINOv2's features, nearly all of them are found."
show_suspects(RECORDS, suspects[:8])

# %% [markdown]
"""
Each title has the photo's label, and then the class that its neighbours suggest. Under it is the file's
path. We did not move any file, so its folder still shows the original label. So where the folder and the
label differ, we have planted the label. Any other suspect may just be an unusual photo, so **look at each
one before you change its label**.

We now act as if you had checked the first 60 suspects by eye, and restore their original labels. A wrong label
further down the list would stay wrong.
"""

# %% tags=["nbval-ignore-output"] alt=["Validation accuracy: about 87% with 30 wrong labels, and about 94% after 60 suspects are checked."]
is_checked = np.isin(spoilt["names"], to_check)
corrected = spoilt | {"labels": np.where(is_checked, train["labels"], spoilt["labels"])}

by_labels = {"30 wrong labels": experiment(spoilt, val, len(classes))}
by_labels["60 suspects checked"] = experiment(corrected, val, len(classes))
compare(by_labels)
assert by_labels["60 suspects checked"].mean() > by_labels["30 wrong labels"].mean()

# %% [markdown]
"""
Our 30 wrong labels cost several percentage points of accuracy, and checking 60 photos has won them back.
What you gain depends on how many of your labels are wrong, and finding out takes only a few minutes.

## Near-duplicates

A *near-duplicate* is another version of the same picture: a crop, a smaller copy, or the next frame of a
video. If one version is in the training split and another in the test split, the model is tested on a photo
that it has learnt. This is called *leakage*, and it makes the score higher than it should be.

So for each training photo, we find the most similar photo that was held back. This uses the test split's
pictures, but neither its labels nor its score.
"""


# %%
def most_alike(train, *held_back):
    """Return (similarity, a training photo, a held-back photo), with the most similar pair first."""
    features = np.concatenate([photos["features"] for photos in held_back])
    names = np.concatenate([photos["names"] for photos in held_back])
    rows, similarities = nearest(train["features"], 1, among=features)
    pairs = zip(similarities[:, 0], train["names"], names[rows[:, 0]], strict=True)
    return sorted(pairs, reverse=True)


def show_pairs(records, pairs):
    for similarity, *names in pairs:
        print(f"{similarity:.2f} ", *names)
    names = dict.fromkeys(str(name) for _, *both in pairs for name in both)
    return tfr.show(records, name=list(names), columns=4, file_names=True)


# %% tags=["nbval-ignore-output"] alt=["Four pairs of similar photos. Two pairs are the same picture twice, and two only look alike."]
pairs = most_alike(corrected, val, from_dinov2["test"])
assert "copy_of_" in pairs[0][1] + pairs[0][2], "The most similar pair is one that we planted."
print("The highest similarities:", *(f"{pair[0]:.2f}" for pair in pairs[:10]), "\n")
show_pairs(RECORDS, [pairs[0], *pairs[4:7]])

# %% [markdown]
"""
The list starts with the planted copies, and goes on with photos that only look alike. We have drawn its
first pair, and three from where the copies end. Not all ten copies are there, since some landed in the same
split as their original, where they do no harm.

We need a limit that separates copies from photos that only look alike. It differs from one data set to
another, so choose it by looking at the pictures. We take 0.93. If a pair is more similar than that, we
remove its training photo. The held-back photos stay the same.
"""

# %% tags=["nbval-ignore-output"]
leaking = [name for similarity, name, _ in pairs if similarity > 0.93]
clean = part_of(corrected, ~np.isin(corrected["names"], leaking))
print(f"Removed {len(leaking)} training photos.")
assert "copy_of_" not in "".join(most_alike(clean, val, from_dinov2["test"])[0][1:])

# %% [markdown]
"""
## Open the test split

All our choices are made: DINOv2, the plain head, and the cleaned training photos. Now we score that model on
the test split.

Other test photos would give a somewhat different score. So we also give a range, the *95% confidence
interval*. The true accuracy, which you would measure on very many photos of this kind, probably lies in
that range. Of 20 such intervals, about 19 contain the true accuracy. More test photos make the range
narrower.
"""

# %% tags=["recipe"]
from tfr_helpers.recipes.experiments import accuracy_interval


# %%
def test_score(head, test, what):
    right = is_right(head, test)
    low, high = accuracy_interval(right.sum(), len(right))
    print(f"Right on {right.sum()} of the {len(right)} test photos of {what}.")
    print(f"That is {right.mean():.0%}, with an interval from {low:.0%} to {high:.0%}.")
    return float(right.mean())


# %% tags=["nbval-ignore-output"]
score = test_score(head_for(clean, len(classes), verbose=0), from_dinov2["test"], "the flowers")
assert score >= 0.92, "With the lesson's settings, the model is right more than nine times in ten."

# %% [markdown]
"""
Report the score with its interval, and stop here. If you change the model because of this number, the test
split has become a second validation split, and you need new photos for an honest score.

## Your own data

Sort your photos into one folder for each class, and set `MY_DATA` to the folder that holds those, or to
a zip of it. [Lesson 00](00_start_here.ipynb#Your-own-data) says what to do in Colab. If your photos are split
already, as in `my_photos/train/cats/`, we use your split. Otherwise we hold back a fifth for validation, and a
fifth for the test.
"""

# %% tags=["own-data"]
MY_DATA = course.stand_in("flowers")  # or yours: MY_DATA = "my_photos"

# %% [markdown]
"""
`update=True` keeps each photo in its split when you run this again, after correcting labels or adding photos.
Without it, a test photo of today could be a training photo tomorrow.
"""

# %% alt=["Four of the stand-in's photos, titled daisy or sunflowers."]
mine = course.own_data(MY_DATA, "classification", "16", with_test=True, update=True, max_side=512)
tfr.show(mine.records, n=4)

# %% [markdown]
"""
We measure both backbones on your validation photos. On a CPU, allow about five minutes for each thousand
photos. Until you set `MY_DATA`, the lesson uses a *stand-in*: 40 of the course's sample photos. Only 8 of
those are for validation, so a single photo changes the accuracy by 12.5 points. To trust a comparison, you
need a hundred or more.
"""

# %% tags=["nbval-ignore-output"] alt=["Validation accuracy of both backbones on the stand-in, with a dot for each seed."]
my_size, my_class_count = mine.size(224, multiple=14), len(mine.classes)
my_networks = {"ResNet-18": course.resnet18(RESNET)}
my_networks["DINOv2"] = pretrained_dinov2(dinov2(my_size), DINOV2)

my_features, my_results = {}, {}
for name, network in my_networks.items():
    splits = my_features[name] = features_of(network, mine.records, my_size)
    my_results[name] = experiment(splits["train"], splits["val"], my_class_count)
compare(my_results)
assert len(splits["test"]["labels"]) == tfr.count(mine.records, "test")

# %% [markdown]
"""
We take the backbone with the better mean. If their dots overlap, you may prefer the faster one: set
`my_choice = "ResNet-18"`. Then we see what more photos would give. To try a change of your own, add an
entry to the dict `my_rows`, such as `"dropout": experiment(my_train, my_val, my_class_count, dropout=0.5)`.
"""

# %% tags=["nbval-ignore-output"] alt=["Validation accuracy with half of the stand-in's photos, and with all of them."]
my_choice = max(my_results, key=lambda name: my_results[name].mean())
my_train, my_val, my_test = my_features[my_choice].values()
print(f"We take {my_choice}, by the validation photos of {mine.name}.")

my_half = part_of(my_train, slice(len(my_train["labels"]) // 2))
my_rows = {"half the photos": experiment(my_half, my_val, my_class_count)}
compare(my_rows | {"all of them": my_results[my_choice]})
assert my_choice in my_networks

# %% [markdown]
"""
These are the most doubtful labels of your training and validation photos. The list always has some, even if
all your labels are right. Check them from the top, and stop when about ten labels in a row are correct. The
cell lists 10 and draws 4; change those numbers to see more. Move a file that is wrong into its right
folder. If you gave a zip, unpack it, and set `MY_DATA` to that folder.
"""

# %% tags=["nbval-ignore-output"] alt=["The stand-in's four most doubtful photos, each with its label and the suggested class."]
my_suspects = suspects_in({key: np.concatenate([my_train[key], my_val[key]]) for key in my_train})
for one in my_suspects[:10]:
    print(f"{one['agreement']:4.0%} of the votes are for the label of {one['name']}")
assert len(my_suspects) == tfr.count(mine.records, ["train", "val"])
show_suspects(mine.records, my_suspects[:4])

# %% [markdown]
"""
And these are the most similar pairs of a training photo and a held-back one. Each line names the training
photo first. If both show the same picture, move the training photo out of your folder. If they only look
alike, keep both.
"""

# %% tags=["nbval-ignore-output"] alt=["The stand-in's two most similar pairs of photos. They only look alike."]
my_pairs = most_alike(my_train, my_val, my_test)
assert len(my_pairs) == tfr.count(mine.records, "train")
show_pairs(mine.records, my_pairs[:2])

# %% [markdown]
"""
If you have changed any file, run the section again from `MY_DATA`. **Go on only when you have made all your
choices**, since the next cell opens your test split. It also joins the backbone and the head into one model,
and saves that. If a change such as `dropout=0.5` has won, give it to `head_for` here.
"""

# %% tags=["nbval-ignore-output"] alt=["Learning curves of the final head on the stand-in."]
to_validate = my_val["features"], my_val["labels"]
my_head = head_for(my_train, my_class_count, validation_data=to_validate, **course.watched())
my_score = test_score(my_head, my_test, mine.name)

parts = [my_networks[my_choice], keras.layers.GlobalAveragePooling2D(), my_head]
my_model = keras.Sequential([keras.Input((*my_size, 3)), *parts])
mine.save(my_model, score=my_score, metric="accuracy", split="test")

predict = runpy.run_path(mine.folder / "model/predict.py")["predict"]
assert predict(tfr.sample_data("new_flowers") / "4.jpg")[0]["class"] in mine.classes

# %% [markdown]
"""
With few test photos the interval is wide, and rightly so: a model that is right on only 70% of all photos
sometimes gets 8 out of 8. Exercise 1 shows how many you need.

[Lesson 17](17_using_the_model.ipynb) shows how to prepare your model for a server or an app. The terminal
command `tfr new classification` writes [a training program of your own](../docs/projects.md). To use DINOv2
there, set `BACKBONE = "dinov2"` at the top of its `train.py`.

## Summary

- Choose on the validation split. Open the test split once, and give its score with an interval.
- Store a frozen backbone's features as records, and an experiment takes seconds.
- Change one thing at a time, and compare the gain with the difference between seeds.
- Train on fewer photos to see what more of them would give.
- Nearest neighbours find wrong labels and near-duplicates. Look at each before you act.
- Here a stronger backbone gained far more than another head. And 30 wrong labels cost nearly as much as
  that backbone gained.

Further reading: TensorFlow's tutorial on
[overfitting](https://www.tensorflow.org/tutorials/keras/overfit_and_underfit), the paper on
[DINOv2](https://arxiv.org/abs/2304.07193), and a study of
[wrong labels in well-known test sets](https://arxiv.org/abs/2103.14749).
"""

# %% [markdown]
"""
## Exercises

Change each starter cell until its check prints "Correct". A solution is folded away below it.

**1.** A model is right on 90% of its test photos. How many test photos do you need, for its interval to be less than
5 points wide? Find the smallest multiple of 100. `accuracy_interval(90, 100)` gives the two ends in 0..1, so
look for a width below 0.05.
"""

# %% tags=["exercise"]
needed = 100

# The check, which you need not change.
widths = [np.ptp(accuracy_interval(0.9 * n, n)) for n in (max(needed - 100, 1), needed)]
is_smallest = widths[0] >= 0.05 > widths[1] and needed % 100 == 0
course.check(is_smallest, "Add 100 photos at a time, while the interval is too wide.")

# %% tags=["solution"]
# @title Solution 1
for needed in range(100, 10_000, 100):
    low, high = accuracy_interval(round(0.9 * needed), needed)
    if high - low < 0.05:
        break

# %% [markdown]
"""
**2.** Neighbours can classify too, with no training at all. Write `by_neighbour`, which gives each of the
`photos` the label of the most similar photo in `known`. Both are dicts like `train`.
"""


# %% tags=["exercise"]
def by_neighbour(photos, known):
    return known["labels"][: len(photos["labels"])]


# The check, which you need not change.
three = {"features": np.float32([[1, 0], [0, 1], [1, 1]]), "labels": np.array([7, 8, 9])}
two = {"features": np.float32([[5, 4], [3, 0]]), "labels": np.array([0, 0])}
guesses = np.ravel(by_neighbour(two, three)).tolist()
course.check(guesses == [9, 7], "Call nearest with among=. It gives rows, and not yet labels.")


# %% tags=["solution"]
# @title Solution 2
def by_neighbour(photos, known):
    rows, _ = nearest(photos["features"], 1, among=known["features"])
    return known["labels"][rows[:, 0]]


# %% [markdown]
"""
**3.** You have looked at the suspects, and noted the right class of some, by file name. `corrections` is a dict
such as `{"b.jpg": "dog"}`, and `classes` lists the class names. Write `relabelled`, which returns a corrected copy
of `photos["labels"]`, and leaves the original as it is.
"""


# %% tags=["exercise"]
def relabelled(photos, corrections, classes):
    return photos["labels"]


# The check, which you need not change.
three = {"names": np.array(["a.jpg", "b.jpg", "c.jpg"]), "labels": np.array([0, 0, 1])}
new_labels = relabelled(three, {"b.jpg": "dog", "c.jpg": "cat"}, ["cat", "dog"])
is_done = list(new_labels) == [0, 1, 0] and list(three["labels"]) == [0, 0, 1]
course.check(is_done, "Copy the labels first. classes.index turns a class's name into its id.")


# %% tags=["solution"]
# @title Solution 3
def relabelled(photos, corrections, classes):
    labels = photos["labels"].copy()
    for name, right_class in corrections.items():
        labels[photos["names"] == name] = classes.index(right_class)
    return labels
