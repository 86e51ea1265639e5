"""The command line: a thin layer over `mo_rnn.api`."""

from .command import main, run

__all__ = ["main", "run"]
