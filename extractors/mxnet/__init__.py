"""MXNet checkpoints and Gluon exports: NAME-symbol.json with NAME-0000.params."""

from pathlib import Path

from mo_rnn.plugin import Options, SourceModel, front_end


def recognises(path: Path) -> bool:
    return path.name.lower().endswith((".params", "symbol.json"))


@front_end("mxnet", recognises=recognises)
def load(path: Path, options: Options) -> SourceModel:
    from .checkpoint import read_checkpoint

    return read_checkpoint(path, options)
