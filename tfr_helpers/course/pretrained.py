"""ResNet-18, trained on ImageNet, as a plain Keras model."""

import os
from pathlib import Path
from typing import Any

from tfr_helpers._support.problems import DataError, PathLike, UsageError
from tfr_helpers._support.quiet import import_tensorflow
from tfr_helpers.course.session import beside_notebook

NAME = "timm/resnet18.a1_in1k"
_FILE = "model.safetensors"
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's red, green and blue
_SECONDS = 8  # to wait for the hub's first answer


def resnet18(source: PathLike = NAME) -> Any:
    """Return the network without its classifier, and frozen. It takes RGB images in 0..1, of any size.

    Its output is 512 features for each 32 by 32 pixels. Its four stages end in the layers `stride4`, `stride8`,
    `stride16` and `stride32`. A model that is built on it loads without this package.

    Args:
        source: A name on Hugging Face, whose 47 MB are downloaded once; or a folder that holds its `model.safetensors`.
    """
    try:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        file = weights_file(source)
    except ImportError:
        raise UsageError("The pretrained network needs two packages: pip install huggingface_hub safetensors") from None
    model = _build(import_tensorflow().keras)
    try:
        _fill(model, load_file(file))
    except (SafetensorError, KeyError, ValueError):
        raise DataError(f"{file}: this is cut short, or is not timm's ResNet-18. Delete it, and get {NAME}.") from None
    model.trainable = False
    return model


def weights_file(source: PathLike = NAME) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    folder, name = beside_notebook(source, must_exist=False), os.fspath(source)
    if (folder / _FILE).is_file():
        return folder / _FILE
    if folder.exists() or not isinstance(source, str) or name.count("/") != 1 or name.startswith(("/", ".", "~")):
        raise DataError(f"{source}: there is no {_FILE} here. Pass the folder that holds it, or the name {NAME!r}.")

    endpoint = os.environ.get("HF_ENDPOINT")  # read now, so that it can be set without a restart
    try:
        if isinstance(cached := hub.try_to_load_from_cache(name, _FILE), str):
            return Path(cached)
        # A download would try again for minutes.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, _FILE, endpoint=endpoint), timeout=_SECONDS, token=False)
        disable_progress_bars()
        return Path(hub.hf_hub_download(name, _FILE, endpoint=endpoint, token=False))
    except Exception as error:  # each version of the hub's client has its own kinds of network error
        raise DataError(
            f"{name} could not be fetched from {endpoint or 'Hugging Face'} ({type(error).__name__}). Set the "
            f"environment variable HF_ENDPOINT to a mirror; or put the model's {_FILE} into a folder, and pass that "
            'folder, as in course.resnet18("resnet18/").'
        ) from None


def _build(keras: Any) -> Any:
    """Layers are named as the weights are in PyTorch, with _ for each dot."""
    layers = keras.layers

    def convolve(x: Any, filters: int, kernel: int, stride: int, names: tuple[str, str]) -> Any:
        if stride > 1 and kernel > 1:  # PyTorch pads both sides alike, and with a stride "same" does not
            x = layers.ZeroPadding2D(kernel // 2)(x)
        padding = "same" if stride == 1 else "valid"
        x = layers.Conv2D(filters, kernel, stride, padding, use_bias=False, name=names[0])(x)
        return layers.BatchNormalization(epsilon=1e-5, name=names[1])(x)

    def block(x: Any, filters: int, stride: int, name: str) -> Any:
        y = layers.ReLU()(convolve(x, filters, 3, stride, (f"{name}_conv1", f"{name}_bn1")))
        y = convolve(y, filters, 3, 1, (f"{name}_conv2", f"{name}_bn2"))
        if stride > 1:
            x = convolve(x, filters, 1, stride, (f"{name}_downsample_0", f"{name}_downsample_1"))
        return layers.Add()([x, y])

    images = keras.Input((None, None, 3))
    x = layers.Normalization(mean=_MEAN, variance=[value**2 for value in _DEVIATION], name="normalize")(images)
    x = layers.ReLU()(convolve(x, 64, 7, 2, ("conv1", "bn1")))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, filters in enumerate((64, 128, 256, 512), 1):
        x = layers.ReLU()(block(x, filters, 1 if stage == 1 else 2, f"layer{stage}_0"))
        x = layers.ReLU(name=f"stride{2 ** (stage + 1)}")(block(x, filters, 1, f"layer{stage}_1"))
    return keras.Model(images, x, name="resnet18")


def _fill(model: Any, stored: dict[str, Any]) -> None:
    weights = {key.replace(".", "_"): value for key, value in stored.items()}
    for layer in model.layers:
        if hasattr(layer, "kernel"):  # PyTorch has out, in, height, width
            layer.set_weights([weights[f"{layer.name}_weight"].transpose(2, 3, 1, 0)])
        elif hasattr(layer, "gamma"):
            parts = ("weight", "bias", "running_mean", "running_var")
            layer.set_weights([weights[f"{layer.name}_{part}"] for part in parts])
