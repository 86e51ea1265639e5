"""The ops that TensorFlow's speech examples and DeepSpeech compute their features with."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import Builder, Value, known, layers, ops

from . import tf_op
from .complex import rfft


@tf_op("AudioSpectrogram")
def spectrogram(b: Builder, x: Value, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Value:
    """[samples, channels] to [channels, frames, bins], with a periodic Hann window padded to a power of two."""
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(window_size) / window_size)
    frames = layers.frames(b, b.transpose(x), 1, window_size, stride) * b.const(window, x.dtype)
    power = rfft(b, frames, b.const([1 << (window_size - 1).bit_length()])).norm()
    return power if magnitude_squared else b.add(ops.Sqrt(), power)


@tf_op("Mfcc")
def mfcc(
    b: Builder,
    power: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Value:
    """The cosine transform of the logarithm of a mel filter bank over the magnitudes."""
    bins, bands = power.type.with_shape(power.shape[-1:]).static_shape[0], filterbank_channel_count
    hertz_a_bin = known(sample_rate, "the sample rate") / 2 / (bins - 1)
    filters = _mel_filters(bins, hertz_a_bin, bands, lower_frequency_limit, upper_frequency_limit)
    energies = b.add(ops.Sqrt(), power) @ b.const(filters, power.dtype)
    cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(dct_coefficient_count)) * np.pi / bands)
    logarithms = b.add(ops.Log(), b.add(ops.Maximum(), energies, 1e-12))
    return logarithms @ b.const(cosines * np.sqrt(2 / bands), power.dtype)


def _mel_filters(bins: int, hertz_a_bin: float, bands: int, lowest: float, highest: float) -> np.ndarray:
    """[bins, bands]: triangles that are evenly spaced, and straight, on the mel scale."""
    numbers = np.arange(bins)
    low, high, mels = (np.log1p(hertz / 700) for hertz in (lowest, highest, numbers * hertz_a_bin))
    places = (mels - low) / (high - low) * (bands + 1)
    triangles = np.maximum(1 - np.abs(places[:, None] - np.arange(1, bands + 1)), 0)
    used = (numbers >= int(1.5 + lowest / hertz_a_bin)) & (numbers <= int(highest / hertz_a_bin))
    return triangles * used[:, None]
