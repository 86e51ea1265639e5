"""`mo_rnn ops`: what each format supports, and where each handler comes from."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..registration.declarations import PHASES, Extractor
from ..registration.registry import Registry
from ..terminal import printable

_INTRODUCTION = """\
# Supported ops

This page is the output of `mo_rnn ops --markdown`. For an op that is not here, [write a plugin](plugins.md).
An attribute that cannot be converted exactly is refused by name. An ONNX op that the standard defines as a function of
the ops below is converted too. `Scan(8+)` means from opset 8 on."""


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="mo_rnn ops", description="Lists the supported ops and the replacers.")
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help="only these formats, and no replacers")
    parser.add_argument("--extensions", default="", metavar="FILE_OR_DIR", help="plugins to load, comma-separated")
    parser.add_argument("--markdown", action="store_true", help="write the page docs/ops.md")
    args = parser.parse_args(argv)
    registry = Registry(Path(path) for path in args.extensions.split(",") if path)
    print(printable("\n".join((_markdown if args.markdown else _text)(registry, args.formats))))
    return 0


def _sections(registry: Registry, formats: Sequence[str]) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Each section's title, and its ops or replacers, grouped by the plugin that provides them."""
    for format in formats or sorted(entry.format for entry in registry.front_ends()):
        registry.front_end(Path(), format)
        table = registry.extractors(format)
        names: dict[str, list[str]] = {}
        for op_type in sorted(table, key=str.lower):
            names.setdefault(registry.provider(table[op_type][0]), []).append(_with_version(table[op_type]))
        yield f"{format}: {len(table)} ops", names
    for phase in () if formats else PHASES:
        names = {}
        for entry in registry.replacers():
            if entry.phase == phase:
                names.setdefault(registry.provider(entry), []).append(entry.name)
        yield f"replacers of the {phase} phase", names


def _with_version(entries: Sequence[Extractor]) -> str:
    oldest = min(entry.since for entry in entries)
    return entries[0].op_type + f"({oldest}+)" * (oldest > 1)


def _text(registry: Registry, formats: Sequence[str]) -> Iterator[str]:
    for title, names in _sections(registry, formats):
        yield title
        for provider, listed in names.items():
            yield textwrap.fill(f"{provider}: {', '.join(listed)}", 100, initial_indent="  ", subsequent_indent="    ")


def _markdown(registry: Registry, formats: Sequence[str]) -> Iterator[str]:
    yield _INTRODUCTION
    yield "\n| Format | From | Ops |\n|---|---|---|"
    for title, names in _sections(registry, formats or sorted(entry.format for entry in registry.front_ends())):
        for provider, listed in names.items():
            yield f"| {title} | {provider} | {', '.join(f'`{name}`' for name in listed)} |"
