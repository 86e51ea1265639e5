"""The op set. Each op is declared once: attributes, type rule, NumPy evaluation and IR name."""

# ruff: noqa: F403
from .algebra import *
from .axis_map import *
from .base import *
from .cell_kinds import *
from .control import *
from .elementwise import *
from .expanding import *
from .indexing import *
from .movement import *
from .random import *
from .recurrent import *
from .reshaping import *
from .windows import *
