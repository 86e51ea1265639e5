"""Fourier transforms, and the windows that go with them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from mo_rnn.plugin import F32, Builder, Complex, Size, UnsupportedError, Value, axis_in, fourier, layers, ops, shaping

from . import aten
from .complex import as_complex
from .making import eye
from .promotion import as_float
from .shapes import pad, transpose

_POWERS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}  # of the length that the forward transform divides by


def _times_length(b: Builder, x: Value, length: Value, power: float) -> Value:
    return x * b.add(ops.Power(), as_float(b, length), power) if power else x


@aten("fft_rfft")
def rfft(b: Builder, x: Value, n: Size | None = None, dim: int = -1, norm: str | None = None) -> Complex:
    axis = axis_in(x.rank, dim)
    x = as_float(b, x if n is None else shaping.fit(b, x, axis, n))
    return Complex.of_pairs(b, _times_length(b, b.add(ops.RDFT(axis), x), b.dim(x, axis), -_POWERS[norm]))


@aten("fft_irfft")
def irfft(b: Builder, z: Complex, n: Size | None = None, dim: int = -1, norm: str | None = None) -> Value:
    axis = axis_in(z.real.rank, dim)
    length = b.scalar(2 * (b.dim(z.real, axis) - 1) if n is None else n)
    return _times_length(b, fourier.real_inverse(b, z.paired(b), axis, length), length, _POWERS[norm])


def _full_transform(op: type[ops.Fourier], sign: int) -> Callable[..., Complex]:
    def extract(b: Builder, z: Any, n: Size | None = None, dim: int = -1, norm: str | None = None) -> Complex:
        pairs = as_complex(b, z).paired(b)
        axis = axis_in(pairs.rank - 1, dim)
        pairs = pairs if n is None else shaping.fit(b, pairs, axis, n)
        return Complex.of_pairs(b, _times_length(b, b.add(op(axis), pairs), b.dim(pairs, axis), sign * _POWERS[norm]))

    return extract


fft = aten("fft_fft")(_full_transform(ops.DFT, -1))
ifft = aten("fft_ifft")(_full_transform(ops.IDFT, 1))


def _only(axes: Sequence[int]) -> int:
    if len(axes) != 1:
        raise UnsupportedError("a Fourier transform over several axes is not supported")
    return axes[0]


@aten("_fft_r2c")
def real_to_complex(b: Builder, x: Value, dim: Sequence[int], normalization: int, onesided: bool) -> Complex:
    """`normalization` tells what the result is divided by: nothing, the root of the length, or the length."""
    return (rfft if onesided else fft)(b, x, None, _only(dim), ("backward", "ortho", "forward")[normalization])


@aten("_fft_c2c")
def complex_to_complex(b: Builder, z: Complex, dim: Sequence[int], normalization: int, forward: bool) -> Complex:
    norm = ("backward", "ortho", "forward")[normalization if forward else 2 - normalization]
    return (fft if forward else ifft)(b, z, None, _only(dim), norm)


@aten("_fft_c2r")
def complex_to_real(b: Builder, z: Complex, dim: Sequence[int], normalization: int, last_dim_size: Size) -> Value:
    return irfft(b, z, last_dim_size, _only(dim), ("forward", "ortho", "backward")[normalization])


def _centred(b: Builder, window: Value | None, length: int | None, n_fft: int) -> Value:
    window = window or b.full([length or n_fft], 1, F32)
    margin = n_fft - window.type.static_shape[0]
    return b.pad_axis(window, 0, margin // 2, margin - margin // 2)


@aten("stft")
def stft(
    b: Builder,
    x: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    *flags: Any,
) -> Complex | Value:
    """One overload starts its flags with `center` and `pad_mode`."""
    if any(isinstance(flag, str) for flag in flags):
        center, pad_mode, *flags = flags  # type: ignore[assignment]
        x = pad(b, x, [n_fft // 2] * 2, pad_mode) if center else x
    normalized, onesided, return_complex, align_to_window = (*flags, None, None, None, None)[:4]
    if align_to_window:
        raise UnsupportedError("align_to_window is not supported")
    frames = layers.frames(b, x, x.rank - 1, n_fft, hop_length or n_fft // 4) * _centred(b, window, win_length, n_fft)
    spectra = (fft if onesided is False else rfft)(b, frames, None, -1, "ortho" if normalized else None)
    spectra = Complex(transpose(b, spectra.real), transpose(b, spectra.imag))
    return spectra if return_complex else spectra.paired(b)


@aten("istft")
def istft(
    b: Builder,
    z: Complex,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Size | None = None,
    return_complex: bool = False,
) -> Value:
    if return_complex:
        raise UnsupportedError("return_complex is not supported")
    window, hop = _centred(b, window, win_length, n_fft), hop_length or n_fft // 4
    frames = irfft(b, z, n_fft, -2, "ortho" if normalized else None)
    rows = frames if frames.rank == 3 else b.unsqueeze(frames, 0)

    margin = n_fft // 2 if center else 0
    sliding = layers.Window([hop], pads_begin=[margin], pads_end=[margin if length is None else 0])

    def overlapped(frames: Value, weights: Value) -> Value:
        kernel = b.unsqueeze(eye(b, n_fft) * weights, 1)
        y = b.squeeze(layers.transposed_convolution(b, frames, kernel, None, sliding), 1)
        return y if length is None else b.slice(y, 1, 0, length)

    signal = overlapped(rows, window) / overlapped(b.full([1, n_fft, b.dim(rows, 2)], 1, F32), window * window)
    signal = signal if length is None else shaping.fit(b, signal, 1, length)
    return signal if frames.rank == 3 else b.squeeze(signal, 0)


@aten("hamming_window")
def hamming_window(
    b: Builder, length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, *, dtype: int | None = None
) -> Value:
    if length == 1:
        return b.const([1.0])
    angles = as_float(b, b.arange(length)) * (2 * math.pi / as_float(b, length - (not periodic)))
    return alpha - beta * b.add(ops.Cos(), angles)


@aten("hann_window")
def hann_window(b: Builder, length: int, periodic: bool = True, *, dtype: int | None = None) -> Value:
    return hamming_window(b, length, periodic, 0.5, 0.5)
