"""An IR on disk. Its weights are read only when they are asked for."""

from __future__ import annotations

import functools
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from mo_rnn.plugin import ModelError, OptionError, UnsupportedError, refuse_lfs_pointer, wrong_file

from .constants import Extent, extent_of
from .document import Document
from .reader import from_xml
from .replacement import replacing
from .wiring import Node, Scope
from .writer import to_xml

if TYPE_CHECKING:
    import numpy as np

    from mo_rnn.plugin import MappedFile, Stored

MOST_XML_BYTES = 1 << 29


def read(path: str | os.PathLike[str]) -> Model:
    """Reads the IR whose .xml is at `path`."""
    path = Path(path)
    try:
        if not path.is_file():
            raise ModelError("it is missing, or is not a file")
        if path.stat().st_size > MOST_XML_BYTES:
            raise ModelError(f"it is larger than {MOST_XML_BYTES >> 20} MiB, the limit for an IR's XML")
        xml = path.read_bytes()
        try:
            return Model(from_xml(xml), path)
        except ModelError as error:
            raise error if b"<net" in xml[:1024] else wrong_file(path) or error from None
    except ModelError as error:
        error.file = str(path)
        raise
    except OSError as error:
        raise ModelError(f"cannot read it: {error.strerror}", file=str(path)) from error


class Model:
    """An IR that was read from its files.

    `document` is the XML as plain data. `top` is the outermost graph, and `layers` lists all layers, also those in the
    bodies of loops and branches.
    """

    def __init__(self, document: Document, path: Path) -> None:
        self.document, self.path = document, path
        spellings = [path.with_suffix(suffix) for suffix in (".bin", ".BIN")]
        self.bin_path = next(filter(os.path.isfile, spellings), spellings[0])
        self.bin_size = self.bin_path.stat().st_size if os.path.isfile(self.bin_path) else None
        self.top = Scope(document.network)
        self.layers = [node for scope in self.top.with_bodies() for node in scope.nodes]
        self.indices = {node: index for index, node in enumerate(self.layers)}  # names and ids may repeat

    def __repr__(self) -> str:
        return f"<mo_rnn.ir.Model {str(self.path)!r}: IR v{self.document.version}, {len(self.layers)} layers>"

    def layer(self, name: str) -> Node:
        """The layer that is called `name`. If there is none, the layer that computes the tensor of that name."""
        known = {tensor: node for node in self.layers for port in node.layer.outputs for tensor in port.names}
        known |= {node.name: node for node in reversed(self.layers)}
        if name not in known:
            import difflib

            nearest = ", ".join(map(repr, difflib.get_close_matches(name, known, cutoff=0)))
            raise OptionError(
                f"there is no layer or tensor named {name!r}",
                hint=nearest and f"The nearest names are {nearest}.",
                file=str(self.path),
            )
        return known[name]

    def extent(self, constant: Node) -> Extent:
        """Where a Const layer's data lies in the .bin. Raises a `ModelError` if any of it is missing."""
        extent = extent_of(constant)
        if extent.expected_size == 0:  # OpenVINO writes a byte even for no elements
            return extent._replace(size=0)
        end = extent.offset + extent.size
        if extent.expected_size not in (None, extent.size):
            cause = f"its size is {extent.size} bytes, but its type and shape need {extent.expected_size}"
        elif self.bin_size is None:
            cause = f"{self.bin_path.name} is missing"
        elif end > self.bin_size:
            refuse_lfs_pointer(self.bin_path)
            cause = f"its data ends at byte {end:,}, but {self.bin_path.name} has only {self.bin_size:,}"
        else:
            return extent
        raise ModelError(cause, node=str(constant))

    def elements(self, constant: Node) -> Stored:
        """A Const layer's elements as a flat tensor, whose `blocks()` reads them a part at a time.

        For a type that NumPy lacks, such as u4, the elements are the raw bytes.
        """
        import numpy as np

        from mo_rnn.plugin import Stored

        extent = self.extent(constant)
        name = extent.numpy_type
        if name and not hasattr(np, name):
            import ml_dtypes  # noqa: F401  (it teaches NumPy the name)
        dtype = np.dtype(name or np.uint8)
        if not extent.size:
            return Stored(np.empty(0, dtype))
        return self._weights.tensor(extent.offset, dtype, [extent.size // dtype.itemsize])

    def array(self, constant: Node) -> np.ndarray:
        """A Const layer's value, as a read-only view of the .bin."""
        extent = self.extent(constant)
        if not extent.numpy_type:
            raise UnsupportedError(f"NumPy has no type for {extent.element_type!r}", node=str(constant))
        return self.elements(constant).array().reshape(extent.shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `document` and a copy of the .bin. A layer's `rt_info` keeps only entries that have no value."""
        with replacing(Path(path)) as (new_xml, new_bin):
            new_xml.write_bytes(to_xml(self.document))
            shutil.copyfile(self.bin_path, new_bin)

    @functools.cached_property
    def _weights(self) -> MappedFile:
        from mo_rnn.plugin import MappedFile

        return MappedFile(self.bin_path)
