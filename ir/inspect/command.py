"""`mo_rnn inspect`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from mo_rnn.plugin import ConversionError, OptionError

from ..model import read
from . import screens
from .advice import advise
from .difference import compare
from .report import describe, summarise

_EPILOG = "The exit status is 1 if the IR is damaged, or if two IRs differ. A warning leaves it at 0."
_SOURCE_FLAGS = ("framework", "extensions", "output", "signature")
_PROFILE_FLAGS = ("input", "profile_with", "profile_threads", "profile_precision")


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    args.profile = args.profile or any(getattr(args, flag) is not None for flag in _PROFILE_FLAGS)
    if (args.layer is not None or args.html or args.profile) and (args.other or not _is_ir(args.model)):
        parser.error("--layer, --html and --profile need one IR's .xml file")
    if args.profile and args.layer is not None:
        parser.error("give --profile or --layer, not both")
    if args.input is not None and args.profile_with:
        parser.error("give --input or --profile_with, not both")
    if args.profile_threads is not None and args.profile_threads < 1:
        parser.error("--profile_threads must be 1 or more")
    if args.other:
        return _compare(args)
    return _inspect_ir(args) if _is_ir(args.model) else _inspect_source(args)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mo_rnn inspect",
        description="Shows and checks an IR, compares two, or shows a source model.",
        epilog=_EPILOG,
    )
    parser.add_argument("model", type=Path, help="an IR's .xml file, or a source model")
    parser.add_argument("other", type=Path, nargs="?", help="a second IR, to compare with the first")
    parser.add_argument("--layer", metavar="NAME", help="show one layer, and the statistics of its weights")
    parser.add_argument("--json", action="store_true", help="print JSON, with nothing left out")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with a picture of the graph")
    add = parser.add_argument_group("to time an IR on this machine's CPU").add_argument
    add("--profile", action="store_true", help="run the IR, and show where the time goes")
    add("--input", metavar="LIST", help='the same, with these input shapes, as in "x[1,100,40]"')
    add("--profile_with", type=Path, metavar="FILE", help="the same, on the inputs in an .npz file")
    add("--profile_threads", type=int, metavar="N", help="the same, on this many threads (default: 1)")
    add("--profile_precision", choices=("f32", "bf16", "f16"), help="the same, in this precision")
    source = parser.add_argument_group("for a source model")
    source.add_argument("--framework", help="its format, if its name does not tell")
    source.add_argument("--extensions", action="append", metavar="PATH", help="load a plugin")
    source.add_argument("--output", metavar="LIST", help="its outputs, if it does not tell them")
    source.add_argument("--signature", help="the signature of a SavedModel")
    return parser


def _is_ir(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _inspect_ir(args: argparse.Namespace) -> int:
    model = read(args.model)
    if args.html and args.html.resolve() in (model.path.resolve(), model.bin_path.resolve()):
        raise OptionError("--html would overwrite the IR itself", file=str(args.html))
    if args.html and _holds_other_data(args.html):
        raise OptionError(
            "--html would overwrite this file, which is not a web page",
            hint="Name the page after the flag, as in: mo_rnn inspect model.xml --html page.html",
            file=str(args.html),
        )
    summary = summarise(model)
    is_damaged = any(problem["severity"] == "error" for problem in summary["problems"])
    if args.layer is None or args.html:
        summary["advice"] = [] if is_damaged else advise(model, summary)
    if args.profile and is_damaged:
        print("note: the IR is damaged, so --profile does not run it", file=sys.stderr)
    elif args.profile:
        from .profile import Setting, profile

        setting = Setting(args.profile_precision, args.profile_threads or 1)
        summary["profile"] = profile(model, args.input, args.profile_with, setting)
    if args.layer is None:
        _show(args, summary, screens.summary_screen(summary))
    else:
        layer = describe(model, args.layer)
        _show(args, layer, screens.layer_screen(layer))
    if args.html:
        from .page import to_html

        try:
            args.html.write_text(to_html(model, summary), encoding="utf-8")
        except OSError as error:
            raise ConversionError(f"cannot write the page: {error.strerror}", file=str(args.html)) from error
    return int(is_damaged)


def _holds_other_data(page: Path) -> bool:
    if not page.is_file() or page.resolve().suffix.lower() in (".html", ".htm"):
        return False
    with page.open("rb") as file:
        return file.read(14).lower() not in (b"", b"<!doctype html")


def _compare(args: argparse.Namespace) -> int:
    for path in (args.model, args.other):
        if not _is_ir(path):
            raise OptionError("only IRs can be compared, by their .xml files", file=str(path))
    differences = compare(read(args.model), read(args.other))
    _show(args, [difference._asdict() for difference in differences], screens.difference_screen(differences))
    return int(bool(differences))


def _inspect_source(args: argparse.Namespace) -> int:
    from .source_report import summarise_source

    if args.model.suffix.lower() == ".bin" and args.model.with_suffix(".xml").is_file():
        raise OptionError("it holds an IR's weights", hint="Give the .xml beside it.", file=str(args.model))
    source = summarise_source(args.model, **{key: getattr(args, key) for key in _SOURCE_FLAGS})
    _show(args, source, screens.source_screen(source))
    return 0


def _show(args: argparse.Namespace, data: Any, text: str) -> None:
    print(json.dumps(data, indent=1) if args.json else text)
