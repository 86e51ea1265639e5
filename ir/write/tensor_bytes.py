"""A constant's bytes as the .bin has them: row-major and little-endian. A large one is never whole in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mo_rnn.plugin import Region, Stored, Tensor, block_regions

_CACHE_BYTES = 1 << 20  # this much stays in the processor's cache
_BANDS = 8  # of one tensor, unless they would be too large
_MOST_BAND_BYTES = 16 << 20


def pieces_of(tensor: Tensor) -> Iterator[memoryview]:
    """The tensor's bytes in order. Each piece is valid only until the next one is asked for."""
    for block in _blocks(tensor):
        yield np.ascontiguousarray(block, block.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def _blocks(tensor: Tensor) -> Iterator[np.ndarray]:
    if isinstance(tensor, Stored) and tensor.view.flags.c_contiguous:  # small blocks cost it no extra reading
        return map(tensor.read, block_regions(tensor.shape, tensor.dtype.itemsize, _CACHE_BYTES))
    return _bands(tensor) if tensor.nbytes > _CACHE_BYTES and tensor.is_transposed() else tensor.blocks()


def _bands(tensor: Tensor) -> Iterator[np.ndarray]:
    """The rows of a transposed tensor, many at a time, since each band costs a pass over all of the source's pages."""
    band_bytes = min(max(tensor.nbytes // _BANDS, _CACHE_BYTES), _MOST_BAND_BYTES)
    buffer = np.empty(band_bytes // tensor.dtype.itemsize, tensor.dtype)
    for region in block_regions(tensor.shape, tensor.dtype.itemsize, band_bytes):
        shape = [span.stop - span.start for span in region]
        band = buffer[: np.prod(shape)].reshape(shape)
        _fill_in_strips(band, tensor, region)
        yield band


def _fill_in_strips(band: np.ndarray, tensor: Tensor, region: Region) -> None:
    """Reads a few columns at a time. Copying whole rows would miss the cache at every element."""
    *rows, columns = region
    width = max(1, band.shape[-1] * _CACHE_BYTES // band.nbytes)
    for start in range(0, band.shape[-1], width):
        strip = slice(columns.start + start, min(columns.start + start + width, columns.stop))
        band[..., start : start + width] = tensor.read((*rows, strip))
