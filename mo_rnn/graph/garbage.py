"""Makes Python's garbage collector run rarely while a model is converted.

Imports and graphs make many objects and little garbage. By default, scanning them would take a quarter of the time.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Raises the collector's threshold for the block, unless it is off or that high already."""
    before = gc.get_threshold()
    if not 0 < before[0] < OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
