"""Spells reports as text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mo_rnn.plugin import printable

from .difference import Difference
from .report import Report

UNCOUNTED = "(overhead and tiny layers)"

_WIDTH = 110
_MOST_ROWS = 20
_MOST_TIMED_ROWS = 10  # of one body
_LEAST_SHOWN_SHARE = 0.01
_LONGEST_TIMED_NAME = 40
_WIDEST_COLUMN = 48  # a longer cell pushes only its own row along


def summary_screen(summary: Report) -> str:
    layer_count = sum(summary["ops"].values())
    weights = ", ".join(f"{show_size(size)} of {type}" for type, size in summary["weight_bytes"].items())
    problems = [(f"{x['severity']}:", x["layer"] and f'"{x["layer"]}":', x["message"]) for x in summary["problems"]]
    return _join(
        _table("", [[f"{summary['name']}: IR v{summary['version']}, {layer_count:,} layers"]]),
        *(
            _table(key.title(), [(x["name"], show_tensor(x)) for x in summary[key]])
            for key in ("inputs", "outputs", "states")
        ),
        _table("Recurrent layers", _recurrent_rows(summary["recurrent_layers"])),
        _counts("Ops", summary["ops"]),
        _table("Weights", [[weights]] if weights else []),
        _table("Problems", [[" ".join(filter(None, row))] for row in problems] or [["none found"]]),
        _table("Advice", [[line] for text in summary.get("advice", ()) for line in _wrapped(text)]),
        profile_screen(summary["profile"]) if "profile" in summary else "",
    )


def profile_screen(profile: Report) -> str:
    """The slowest layers, with those of each body indented below its loop or branch."""
    total = profile["microseconds"]
    rows = [
        (show_time(x["microseconds"]).rjust(9), f"{x['microseconds'] / total:4.0%}", *_timed_layer(x, depth))
        for x, depth in _slowest(profile["layers"], total * _LEAST_SHOWN_SHARE, 0)
    ]
    if (rest := profile["other_microseconds"]) >= total * _LEAST_SHOWN_SHARE:
        rows.append((show_time(rest).rjust(9), f"{rest / total:4.0%}", UNCOUNTED, "", ""))
    return _join(
        _table("Profile", [[line] for line in _wrapped(profile_heading(profile))]),
        _table("Where the time goes", rows, most_rows=len(rows)),
        _table("Notes", [[line] for note in profile["notes"] for line in _wrapped(note)]),
    )


def profile_heading(profile: Report) -> str:
    threads = f"{profile['threads']} thread" + "s" * (profile["threads"] != 1)
    inputs = profile["inputs"] or "no input"
    return f"A call takes {show_time(profile['microseconds'])} in {profile['precision']} on {threads}, with {inputs}."


def _slowest(layers: list[Report], least: float, depth: int) -> Iterator[tuple[Report, int]]:
    """The three slowest outermost layers are listed in any case, since a model may have no large share."""
    large = [x for x in layers if x["microseconds"] >= least]
    shown = large[:_MOST_TIMED_ROWS] if depth or len(large) > 3 else [x for x in layers[:3] if x["microseconds"]]
    for layer in shown:
        yield layer, depth
        yield from _slowest(layer["layers"], least, depth + 1)
        if layer["layers"] and layer["other_microseconds"] >= least:
            yield _summed(UNCOUNTED, layer["other_microseconds"]), depth + 1
    if rest := [x["microseconds"] for x in layers[len(shown) :] if x["microseconds"]]:
        yield _summed(f"({len(rest):,} more)", sum(rest)), depth


def _summed(title: str, microseconds: float) -> Report:
    return {"name": title, "type": "", "microseconds": microseconds, "remark": "", "fused": []}


def _timed_layer(layer: Report, depth: int) -> tuple[str, str, str]:
    fused = len(layer["fused"])
    remark = layer["remark"] or (f"with {fused} more layer{'s' * (fused > 1)} fused in" if fused else "")
    name = (
        layer["name"] if len(layer["name"]) <= _LONGEST_TIMED_NAME else f"...{layer['name'][3 - _LONGEST_TIMED_NAME :]}"
    )
    return "  " * depth + name, layer["type"], remark


def show_time(microseconds: float) -> str:
    return f"{microseconds / 1000:,.2f} ms" if microseconds >= 1000 else f"{microseconds:.1f} us"


def _wrapped(text: str) -> list[str]:
    """An indented line is a command or an item of a list, and stays whole."""
    return [text] if text.startswith(" ") else textwrap.wrap(text, _WIDTH, break_on_hyphens=False)


def _recurrent_rows(layers: list[Report]) -> list[tuple[str, ...]]:
    """The steps of an unrolled layer share one row."""
    groups: dict[tuple[Any, ...], list[str]] = {}
    for index, x in enumerate(layers):
        runs = "native" if x["native"] else x["form"] + (x["why"] and f": {x['why']}")
        row = (x["kind"], str(x["hidden_size"] or ""), x["direction"], runs)
        groups.setdefault((-1 if x["direction"] == "one step" else index, *row), []).append(x["name"])
    return [(first + (f" and {len(rest)} more" if rest else ""), *row) for (_, *row), (first, *rest) in groups.items()]


def layer_screen(layer: Report) -> str:
    title = f"{layer['name']}: {layer['type']} ({layer['version']})"
    return _join(
        _table("", [[title + (f', inside "{layer["inside"]}"' if layer["inside"] else "")]]),
        _table("Attributes", [*layer["attributes"].items(), *(("rt_info", marker) for marker in layer["markers"])]),
        _table("Inputs", [(x["tensor"], f"from {x['from'] or 'nowhere'}") for x in layer["inputs"]]),
        _table("Outputs", [(x["tensor"], ", ".join(x["names"])) for x in layer["outputs"]]),
        _table("Read by", [[name] for name in layer["users"]]),
        *(_counts("Body", counts) for counts in layer["bodies"]),
        _table("Weights", [(x["name"], x["tensor"], show_statistics(x)) for x in layer["weights"]]),
    )


def show_statistics(weight: Report) -> str:
    if "values" in weight:
        return ", ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in weight["values"])
    numbers = [f"{key} {weight[key]:.4g}" for key in ("min", "max", "mean", "std") if key in weight]
    counts = [f"{weight[key]:,} {key.replace('_', ' ')}" for key in ("zeros", "not_finite") if weight.get(key)]
    return weight.get("unreadable") or ", ".join(numbers + counts)


def source_screen(source: Report) -> str:
    cuts = []
    for node in source["nodes"]:
        if node["unsupported"]:
            cuts += [[f'{", ".join(node["unsupported"])} in "{node["name"]}"']]
            sides = (("before", "--output", node["inputs"]), ("after", "--input", node["outputs"]))
            cuts += [[f'  to cut {side} it: {flag} "{",".join(names)}"'] for side, flag, names in sides if names]
    tensors = [(node["type"], name) for node in source["nodes"] for name in node["outputs"]]
    return _join(
        _table("", [[f"{source['format']} model, {len(source['nodes']):,} nodes"]]),
        _table("Inputs", [(x["name"], show_tensor(x)) for x in source["inputs"]]),
        _table("Outputs", [[name] for name in source["outputs"]]),
        _counts("Ops", source["ops"]),
        _counts("Unsupported ops", source["unsupported_ops"]) or _table("Unsupported ops", [["none"]]),
        _table("Cuts around them", cuts),
        _table("Tensors to cut at, with --input or --output", tensors),
    )


def difference_screen(differences: list[Difference]) -> str:
    def show(value: Any) -> str:
        return (
            f"{value['name']} {show_tensor(value)}"
            if isinstance(value, dict)
            else "(none)"
            if value is None
            else str(value)
        )

    sections: dict[str, list[tuple[str, str]]] = {}
    for section, subject, first, second in differences:
        sections.setdefault(section, []).append((subject, f"{show(first)} -> {show(second)}"))
    tables = [_table(section.replace("_", " ").capitalize(), rows) for section, rows in sections.items()]
    return _join(*tables) or "The two IRs have the same layers and weights."


def show_tensor(tensor: Report) -> str:
    shape = ["..."] if tensor["shape"] is None else ["?" if dim is None else str(dim) for dim in tensor["shape"]]
    return f"{tensor['type'] or ''}[{','.join(shape)}]"


def show_size(count: int) -> str:
    unit, scale = next(x for x in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 0)) if count >= x[1])
    return f"{count / scale:.1f} {unit}" if scale else f"{count} {unit}"


def _counts(title: str, counts: Mapping[str, int]) -> str:
    text = ", ".join(f"{name}\0{count:,}" for name, count in counts.items())  # no line may break within an item
    return _table(title, [[line.replace("\0", " ")] for line in textwrap.wrap(text, _WIDTH, break_on_hyphens=False)])


def _table(title: str, rows: Sequence[Iterable[str]], most_rows: int = _MOST_ROWS) -> str:
    """Every name from a model passes through here, and is made harmless."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows[:most_rows]]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if len(rows) > most_rows:
        lines.append(f"... and {len(rows) - most_rows:,} more; --json lists them all")
    return "\n  ".join([title, *lines] if title and lines else lines)


def _join(*sections: str) -> str:
    return "\n".join(filter(None, sections))
