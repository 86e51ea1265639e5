"""Converts recurrent networks to OpenVINO IR."""

import os
from typing import TYPE_CHECKING

from .errors import ConversionError, ModelError, OptionError, PluginError, ShapeError, UnsupportedError
from .options import Between, InputSpec

__version__ = "0.1.0"
__all__ = [
    "Between", "ConversionError", "InputSpec", "Model", "ModelError", "OptionError", "PluginError", "Port",
    "ShapeError", "Stream", "UnsupportedError", "convert_model",
]  # fmt: skip

# In a checkout the built-in plugins lie beside this package; installed, they lie inside it.
if not os.path.isdir(os.path.join(__path__[0], "extractors")):
    __path__.append(os.path.dirname(__path__[0]))

if TYPE_CHECKING:
    from .api import Model, Port, convert_model
    from .stream import Stream
else:

    def __getattr__(name):
        """Imports the API on first use. It needs NumPy and networkx, which would slow `mo_rnn --help` down."""
        if name not in __all__:
            raise AttributeError(f"module 'mo_rnn' has no attribute {name!r}")
        if name == "Stream":
            from .stream import Stream

            return Stream
        from . import api

        return getattr(api, name)

    def __dir__():
        return {*globals(), *__all__}
