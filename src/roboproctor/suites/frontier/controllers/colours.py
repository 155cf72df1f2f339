"""Tell the scene builder's bright colours apart in a picture, whatever the light."""

import numpy as np
from numpy.typing import NDArray

_HUES = {"red": 2, "orange": 26, "yellow": 52, "green": 130, "blue": 224, "purple": 276}
"""In degrees."""
_HUE_TOLERANCE, _LEAST_SATURATION, _LEAST_BRIGHTNESS = 11, 0.55, 35


def coloured(image: NDArray[np.uint8], colour: str) -> NDArray[np.bool_]:
    """Return which pixels, (H, W), of an RGB image are white, or have one of the colours of the rainbow."""
    rgb = image.astype(float)
    red, green, blue = np.moveaxis(rgb, -1, 0)
    brightness = rgb.max(axis=-1)
    saturation = 1 - rgb.min(axis=-1) / np.maximum(brightness, 1)
    if colour == "white":
        return np.asarray((saturation < 0.2) & (brightness > 150))
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue))
    near = np.abs((hue - _HUES[colour] + 180) % 360 - 180) < _HUE_TOLERANCE
    return np.asarray(near & (saturation > _LEAST_SATURATION) & (brightness > _LEAST_BRIGHTNESS))
