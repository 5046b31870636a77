import matplotlib.pyplot as plt

from tfr_helpers import course
from tfr_helpers.course import sliders


def titled(axis, value):
    axis.set_title(f"value {value}")


def test_without_a_notebook_there_is_the_still_picture(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    course.slider("value", range(10), titled, still=(2, 7))
    assert [axis.get_title() for axis in plt.gcf().axes] == ["value 2", "value 7"]
    plt.close()


def test_the_picture_follows_the_slider_and_leaves_no_figure_open():
    figures = plt.get_fignums()
    control, picture = sliders._widget("value", range(10), titled, first=2).children
    pictures = []
    for value in (2, 7, 2):
        control.value = value
        pictures.append(bytes(picture.value))
    assert pictures[0] == pictures[2] != pictures[1] and pictures[1].startswith(b"\x89PNG")
    assert plt.get_fignums() == figures
