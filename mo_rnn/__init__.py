"""Converts recurrent networks to OpenVINO IR."""

import os

__version__ = "0.1.0"

# In a checkout the built-in plugins lie beside this package; installed, they lie inside it.
if not os.path.isdir(os.path.join(__path__[0], "extractors")):
    __path__.append(os.path.dirname(__path__[0]))
