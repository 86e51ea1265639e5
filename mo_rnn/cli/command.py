"""Runs one command, and turns its outcome into a message and an exit code."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..errors import ConversionError, OptionError
from ..graph.garbage import OBJECTS_BETWEEN_COLLECTIONS
from ..options import Options
from ..options.keywords import Keywords, read_options
from ..options.output_names import default_name, folder_and_name
from ..terminal import ProgressBar, printable
from . import flags

_SUBCOMMANDS = {"inspect": "mo_rnn.ir.inspect.command", "ops": "mo_rnn.cli.op_table"}


def run() -> NoReturn:
    """Runs `main` as a process of its own, tuned to start and end quickly."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads take longer to start than all our products
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    _allow_most_open_files()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = main(sys.argv[1:])
        print(end="", flush=True)
    except KeyboardInterrupt as interruption:
        print("interrupted", file=sys.stderr)
        code = 128 + interruption.args[0]
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
        code = 141
    except OSError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        code = 1
    gc.freeze()  # a last search for cycles among all nodes and modules would take a tenth of the time
    sys.exit(code)


def _allow_most_open_files() -> None:
    """Raises the limit on open files. A model may have a file for each tensor, and each stays open while mapped."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):  # macOS has a lower limit than it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def main(argv: Sequence[str]) -> int:
    """Returns 0, or 1 if the conversion fails. A command line that does not parse exits with 2."""
    shows_traceback = False
    try:
        if argv and argv[0] in _SUBCOMMANDS:
            return importlib.import_module(_SUBCOMMANDS[argv[0]]).main(list(argv[1:]))
        parser = flags.parser()
        args = parser.parse_args(argv)
        shows_traceback = args.log_level in ("DEBUG", "NOTSET")
        try:
            source, xml, options = _request(args)
        except OptionError as error:
            parser.error(str(error))
        return _convert(source, xml, options, args)
    except ConversionError as error:
        if shows_traceback:
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 1


def _request(args: argparse.Namespace) -> tuple[Path, Path, Options]:
    """The model, the XML file to write, and the options."""
    keywords = {name: value for name, value in vars(args).items() if name in Keywords.__annotations__}
    named = [*args.input_model, *args.saved_model_dir, *args.input_meta_graph]
    models = [path for path in (*args.model[:1], *named) if path]
    if len(models) != 1 or len(args.model) > 2 or (len(args.model) == 2 and not _ends_in_checkpoint(args)):
        raise OptionError("give one model: as MODEL, --input_model, --saved_model_dir or --input_meta_graph")
    if args.saved_model_dir or args.input_meta_graph:
        keywords["framework"] = args.framework or "tf"
    if len(args.model) == 2:
        keywords["input_checkpoint"] = args.model[1]
    if args.data_type and args.compress_to_fp16 is None:
        keywords["compress_to_fp16"] = args.data_type in ("FP16", "HALF")
    folder, name = _destination(args)
    keywords["model_name"] = name or ("saved_model" if args.saved_model_dir else default_name(Path(models[0])))
    options = read_options(keywords)
    return Path(models[0]), folder / f"{options.model_name}.xml", options


def _ends_in_checkpoint(args: argparse.Namespace) -> bool:
    """Whether the second of two paths can be the first one's checkpoint. With the same suffix, they are two models."""
    first, second = map(Path, args.model)
    return not args.input_checkpoint and not (first.suffix and first.suffix.lower() == second.suffix.lower())


def _destination(args: argparse.Namespace) -> tuple[Path, str | None]:
    if not args.output_model:
        folder = args.output_dir or ""
        if folder.lower().endswith((".xml", ".bin")) and not Path(folder).is_dir():
            raise OptionError(
                f"--output_dir (-o) takes a folder, and {folder!r} looks like a file",
                hint=f"To name the IR, use --output_model {folder[:-4]}.xml. For a folder, end the name with a slash.",
            )
        return Path(folder), args.model_name
    if args.output_dir or args.model_name:
        raise OptionError("give --output_model, or else --output_dir and --model_name")
    return folder_and_name(args.output_model)


def _convert(source: Path, xml: Path, options: Options, args: argparse.Namespace) -> int:
    from .. import api, summary

    with ProgressBar() as progress:
        model = api.convert(source, options, progress)
        xml = model.save(xml, progress=progress)
    lines = [*summary.describe(model.layers), *(f"state {state}" for state in model.states)]
    lines += summary.notes(model.graph)
    if args.verbose or not args.silent or args.log_level in ("INFO", "DEBUG", "NOTSET"):
        lines += [*(f"input {port}" for port in model.inputs), *(f"output {port}" for port in model.outputs)]
    lines += [str(findings) for findings in (model.compression, model.tuning) if findings]
    passed = True
    if options.verify or options.verify_with:
        with ProgressBar() as progress:
            report = model.verify(xml, progress)
        lines.append(str(report))
        passed = report.passed
    if passed and options.emitter == "ir":
        lines.append(f"[ SUCCESS ] XML file: {xml.absolute()}")
        lines.append(f"[ SUCCESS ] BIN file: {xml.absolute().with_suffix('.bin')}")
    print(printable("\n".join(lines)))
    return 0 if passed else 1
