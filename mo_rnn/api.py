"""`convert_model`, and the model that it returns."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias, Unpack

from . import pipeline, summary
from .asked_forms import check_forms
from .errors import ConversionError, OptionError, PluginError
from .graph.graph import Graph, Value
from .options import Options
from .options.keywords import Keywords, PathLike, arrays_or_file, read_options
from .options.output_names import default_name, folder_and_name
from .registration.declarations import PHASES
from .registration.faults import place_in_plugin
from .registration.registry import Registry
from .registration.unpassed import unpassed_plugins
from .runtimes import require_openvino
from .types import dims
from .types.tensor_type import DType

if TYPE_CHECKING:
    import onnx
    import openvino

    from .display import Table
    from .int8 import Compression
    from .source.model_bytes import ModelCopy
    from .tuning import Tuning
    from .verify import Report

    Source: TypeAlias = (
        Path | onnx.ModelProto | openvino.Model | tuple[Any, Any]
    )  # the tuple: a PyTorch model, an input

Progress: TypeAlias = Callable[[str, float], None]  # gets the current step, and the share of the work that is done

_STEPS = ("load", "extract", *PHASES)
_SHARE_OF_WRITING = 0.4


class Port(NamedTuple):
    """An input, an output or a state. A free dimension is None."""

    name: str
    dtype: DType
    shape: tuple[int | None, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}{_shown(self.shape)}"


def convert_model(
    input_model: PathLike | bytes | IO[bytes] | onnx.ModelProto | openvino.Model | Any,
    *,
    example_input: Any = None,
    **keywords: Unpack[Keywords],
) -> Model:
    """Converts a model, and returns it ready to be saved, run or verified. Raises a `ConversionError` if that fails.

    `input_model` is a path, the bytes of a model's file, an open binary file, an `onnx.ModelProto`, an
    `openvino.Model`, or a `torch.nn.Module` with its `example_input`. The keywords are the command line's flags.
    The weights stay in the source's files until the model is saved.
    """
    copy = _copy_if_bytes(input_model)
    source, implied = _source_and_its_keywords(copy.path if copy else input_model, example_input)
    if isinstance(source, Path):
        keywords["model_name"] = keywords.get("model_name") or default_name(source)
    options = read_options({**keywords, **implied})
    wants_no_plugins = keywords.get("extensions") is not None and not options.extensions
    if not wants_no_plugins and (warning := unpassed_plugins(options.extensions)):
        warnings.warn(warning, stacklevel=2)
    with _reported(source, copy):
        model = convert(source, options)
    model._copy = copy
    if (options.verify or options.verify_with) and not (report := model.verify()).passed:
        raise ConversionError(str(report))
    return model


def _source_and_its_keywords(model: Any, example_input: Any) -> tuple[Source, Keywords]:
    """What the front end gets. Objects are told by the names of their classes, so that no framework is imported."""
    is_pytorch = any(kind.__module__.startswith("torch.") for kind in type(model).__mro__)
    if is_pytorch:
        return (model, example_input), {"framework": "torch"}
    if example_input is not None:
        raise OptionError("example_input is only for a PyTorch module in memory", hint="Give shapes with input.")
    if isinstance(model, str | os.PathLike):
        return Path(model), {}
    if type(model).__name__ == "ModelProto":
        return model, {"framework": "onnx"}
    if type(model).__name__ == "Model" and type(model).__module__.startswith("openvino"):
        return model, {"framework": "openvino"}
    kinds = "a path, bytes, a binary file, an onnx.ModelProto, an openvino.Model or a PyTorch model"
    raise OptionError(f"the model must be {kinds}, not {type(model).__name__}")


def _copy_if_bytes(model: Any) -> ModelCopy | None:
    if not (isinstance(model, bytes | bytearray | memoryview) or hasattr(model, "read")):
        return None
    from .source.model_bytes import ModelCopy  # tempfile is slow to import

    with _reported(None):
        return ModelCopy(model)


def _quiet(step: str, done: float) -> None:
    pass


def convert(source: Source, options: Options, progress: Progress = _quiet) -> Model:
    """Does the work of `convert_model` and of the command line, once their arguments are read."""

    def begin(step: str) -> None:
        progress(step, (1 - _SHARE_OF_WRITING) * _STEPS.index(step) / len(_STEPS))

    with _reported(source):
        if options.verify or options.verify_with or options.tune or options.compress_to_int8:
            require_openvino()
        compression = None
        if options.compress_to_int8 and options.int8_plan is None:
            compression = _compression(source, options, progress)
            options = options.replace(int8_plan=compression.plan)
        tuning = _tuning(source, options, progress) if options.tune else None
        if tuning:
            options = options.replace(forms=tuning.options.forms, disable_replacers=tuning.options.disable_replacers)
        registry = Registry(options.extensions, options.disable_replacers)
        begin("load")
        extraction = pipeline.load(source, options, registry)
        if options.input_checkpoint and options.input_checkpoint not in extraction.model.side_files:
            raise OptionError(
                f"a model of the format {extraction.model.format} takes no checkpoint, "
                f"so {str(options.input_checkpoint)!r} would be ignored",
                hint="Convert one model at a time.",
            )
        begin("extract")
        graph = pipeline.convert(extraction, options, registry, begin)
        graph.metadata = dict(extraction.model.metadata)
        graph.has_float64 = extraction.model.has_float64
        model = Model(graph, options, registry, source, extraction.model.side_files)
        check_forms(options.forms, model.layers)
        model.compression, model.tuning = compression, tuning
        return model


def _compression(source: Source, options: Options, progress: Progress) -> Compression:
    from .int8 import compress

    plain = options.replace(tune=False, dump_graphs=None)
    registry = Registry(options.extensions, options.disable_replacers)

    def converted(planned: Options) -> Graph:
        return pipeline.convert(pipeline.load(source, planned, registry), planned, registry, lambda phase: None)

    return compress(source, plain, registry, converted, progress)


def _tuning(source: Source, options: Options, progress: Progress) -> Tuning:
    from .tuning import tune

    untuned = options.replace(tune=False, dump_graphs=None)
    registry = Registry(options.extensions, options.disable_replacers)
    return tune(source, untuned, registry, lambda changed: convert(source, changed).graph, progress)


class Model:
    """A converted model: its `inputs`, `outputs`, `states` and recurrent `layers`, and the `graph` itself."""

    def __init__(
        self, graph: Graph, options: Options, registry: Registry, source: Source, side_files: Sequence[Path]
    ) -> None:
        self.graph, self.options = graph, options
        self.layers = summary.recurrent_layers(graph)
        self.compression: Compression | None = None
        self.tuning: Tuning | None = None
        self.inputs = [_port(node.op.name, node.output) for node in graph.parameters]
        self.outputs = [_port(node.op.name, node.inputs[0]) for node in graph.results]
        self.states = [_port(name, node.output) for name, node in graph.reads.items()]
        self._source, self._registry = source, registry
        self._copy: ModelCopy | None = None  # keeps the file of a model that was given as bytes
        self._source_files = [*side_files, source] if isinstance(source, Path) else side_files

    def save(self, path: PathLike = ".", emitter: str | None = None, progress: Progress = _quiet) -> Path:
        """Writes the IR, and returns the path of its XML file.

        `path` is that file, as in "ir/asr.xml" or "ir/asr", or a folder, as in "ir/", where it gets the model's name.
        """

        def wrote(done: int, total: int) -> None:
            progress("write", 1 - _SHARE_OF_WRITING * (1 - done / max(total, 1)))

        folder, name = folder_and_name(path)
        xml = folder / f"{name or self.options.model_name}.xml"
        with _reported(self._source, self._copy):
            options = self.options.replace(emitter=emitter or self.options.emitter)
            if len({self._registry.emitter(x.emitter).last_phase for x in (options, self.options)}) > 1:
                raise OptionError(
                    f"the emitter {emitter!r} wants the graph after another phase",
                    hint=f"Convert the model with emitter={emitter!r}.",
                )
            for file in (xml, xml.with_suffix(".bin")):
                if file.exists() and any(own.exists() and file.samefile(own) for own in self._source_files):
                    raise OptionError(
                        f"the IR would overwrite {file}, which is part of the source model",
                        hint="Give another --output_dir or --model_name.",
                    )
            self._registry.emit(self.graph, xml, options, progress=wrote)
        return xml

    def to_openvino(self) -> openvino.Model:
        """The model, ready for `openvino.compile_model`."""
        core = require_openvino().Core()
        core.set_property({"ENABLE_MMAP": False})  # the files are deleted at once
        with self._saved_for_now() as xml:
            return core.read_model(xml)

    def verify(
        self,
        arrays: Mapping[str, Any] | PathLike | None = None,
        progress: Progress = _quiet,
        *,
        xml: PathLike | None = None,
    ) -> Report:
        """Runs the IR on OpenVINO, compares it with the source, and returns a report.

        `arrays` is a dict from tensor names to arrays, or an .npz file. It holds every input, and may hold expected
        outputs. `xml` is the path that `save` returned; without it, a temporary copy of the IR is checked.
        That path may also come first, in place of `arrays`.
        """
        from .verify import verify

        if xml is None and isinstance(arrays, str | os.PathLike) and Path(arrays).suffix.lower() == ".xml":
            arrays, xml = None, arrays
        options = self.options if arrays is None else self.options.replace(verify_with=arrays_or_file(arrays))
        saved = contextlib.nullcontext(Path(xml)) if xml else self._saved_for_now()
        with _reported(self._source, self._copy), saved as path:
            return verify(self._source, path, options, self._registry, progress)

    def __repr__(self) -> str:
        from .display import as_text

        return as_text(*self._overview())

    def _repr_html_(self) -> str:
        from .display import as_html

        return as_html(*self._overview())

    def _overview(self) -> tuple[str, list[Table], list[str]]:
        """The title, the tables and the notes that show the model."""
        from .display import Table

        tables = [
            Table(title, ("Name", "Type", "Shape"), [(x.name, str(x.dtype), _shown(x.shape)) for x in ports])
            for title, ports in (("Inputs", self.inputs), ("Outputs", self.outputs), ("States", self.states))
        ]
        columns = ("Name", "Kind", "Size", "Direction", "Form", "Why not the kernel")
        rows = [(x.name, x.kind, str(x.size or ""), x.direction, x.form, x.reason) for x in self.layers]
        tables.append(Table("Recurrent layers", columns, rows))
        notes = summary.notes(self.graph)
        notes += [str(findings) for findings in (self.compression, self.tuning) if findings]
        return f'mo_rnn.Model "{self.options.model_name}"', [table for table in tables if table.rows], notes

    @contextlib.contextmanager
    def _saved_for_now(self) -> Iterator[Path]:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            yield self.save(Path(folder, "model.xml"), "ir")


def _shown(shape: Sequence[int | None]) -> str:
    return f"[{','.join('?' if size is None else str(size) for size in shape)}]"


def _port(name: str, value: Value) -> Port:
    return Port(name, value.dtype, tuple(None if isinstance(dim, dims.Expr) else dim for dim in value.shape))


@contextlib.contextmanager
def _reported(source: Source | None, copy: ModelCopy | None = None) -> Iterator[None]:
    """Turns any error in the block into a `ConversionError` that names the source, and not a temporary `copy` of it."""
    file = copy.name if copy else str(source) if isinstance(source, Path) else ""
    try:
        yield
    except ConversionError as error:
        error.file = error.file or file
        if copy:
            copy.reword(error)
        raise
    except OSError as error:
        raise ConversionError(error.strerror or str(error), file=str(error.filename or file)) from error
    except MemoryError as error:
        raise ConversionError("there is not enough memory to convert it", file=file) from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if place := place_in_plugin(error):  # in a method of its op or its cell kind
            raise PluginError(f"the plugin at {place} failed: {cause}", file=file) from error
        raise ConversionError(
            f"cannot be converted: {cause}", file=file, hint="--log_level DEBUG shows where."
        ) from error
