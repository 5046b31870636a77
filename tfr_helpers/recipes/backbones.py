"""Pretrained networks, as plain Keras models."""

from pathlib import Path
from typing import Any

import keras


# Recipe, ready to copy: the layers of ResNet-18
def resnet18() -> keras.Model:
    """Return ResNet-18 without its classifier, untrained. Its stages end in stride4 to stride32.

    Assumes RGB in 0..1, of any size. Layers are named as timm's weights are, with _ for each dot.
    """
    layers = keras.layers

    def convolve(x: Any, filters: int, kernel: int, stride: int, name: str, bn_name: str) -> Any:
        if stride > 1 and kernel > 1:  # PyTorch pads both sides alike, and "same" would not
            x = layers.ZeroPadding2D(kernel // 2)(x)
        padding = "same" if stride == 1 else "valid"
        x = layers.Conv2D(filters, kernel, stride, padding, use_bias=False, name=name)(x)
        return layers.BatchNormalization(epsilon=1e-5, name=bn_name)(x)

    def block(x: Any, filters: int, stride: int, name: str) -> Any:
        y = layers.ReLU()(convolve(x, filters, 3, stride, f"{name}_conv1", f"{name}_bn1"))
        y = convolve(y, filters, 3, 1, f"{name}_conv2", f"{name}_bn2")
        if stride > 1:
            x = convolve(x, filters, 1, stride, f"{name}_downsample_0", f"{name}_downsample_1")
        return layers.Add()([x, y])  # the shortcut that makes it a residual network

    images = keras.Input((None, None, 3))
    mean, variance = (0.485, 0.456, 0.406), (0.229**2, 0.224**2, 0.225**2)  # of ImageNet's colours
    x = layers.Normalization(mean=mean, variance=variance, name="normalize")(images)
    x = layers.ReLU()(convolve(x, 64, 7, 2, "conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, filters in enumerate((64, 128, 256, 512), 1):
        x = layers.ReLU()(block(x, filters, 1 if stage == 1 else 2, f"layer{stage}_0"))
        x = layers.ReLU(name=f"stride{2 ** (stage + 1)}")(block(x, filters, 1, f"layer{stage}_1"))
    return keras.Model(images, x, name="resnet18")


# Recipe, ready to copy: fill a network with pretrained weights
def pretrained(network: keras.Model, source: str | Path = "timm/resnet18.a1_in1k") -> keras.Model:
    """Fill the network's convolutions and batch normalization, freeze it, and return it.

    Assumes PyTorch's weights, under the layers' names. source is a folder that holds
    model.safetensors, or a name on Hugging Face, which is downloaded once.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load_file

    name = "model.safetensors"
    if Path(source).is_dir():
        file = Path(source, name)
    else:
        file = try_to_load_from_cache(str(source), name) or hf_hub_download(str(source), name)
    weights = {key.replace(".", "_"): value for key, value in load_file(file).items()}
    for layer in network.layers:
        if isinstance(layer, keras.layers.Conv2D):  # PyTorch has out, in, height, width
            layer.set_weights([weights[f"{layer.name}_weight"].transpose(2, 3, 1, 0)])
        elif isinstance(layer, keras.layers.BatchNormalization):
            parts = ("weight", "bias", "running_mean", "running_var")
            layer.set_weights([weights[f"{layer.name}_{part}"] for part in parts])
    network.trainable = False
    return network
