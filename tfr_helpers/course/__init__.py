"""What the lessons share: a clean start, pictures, a pretrained network, a bucket, and the way to your own data."""

from tfr_helpers.course.folders import beside_notebook
from tfr_helpers.course.layouts import laid_out
from tfr_helpers.course.mistakes import check, expect_error
from tfr_helpers.course.own import own_data
from tfr_helpers.course.pictures import bars, confusion, curves, grid
from tfr_helpers.course.pretrained import resnet18
from tfr_helpers.course.s3_server import S3Server
from tfr_helpers.course.session import start
from tfr_helpers.course.sliders import slider
from tfr_helpers.course.stand_ins import stand_in

__all__ = [
    "S3Server",
    "bars",
    "beside_notebook",
    "check",
    "confusion",
    "curves",
    "expect_error",
    "grid",
    "laid_out",
    "own_data",
    "resnet18",
    "slider",
    "stand_in",
    "start",
]
