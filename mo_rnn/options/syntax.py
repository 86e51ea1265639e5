"""Parses the text of the flags: input lists, shapes, channel values, layouts and transforms."""

from __future__ import annotations

import re

from ..errors import OptionError
from . import Between, ChannelValues, Dimension, InputSpec, Layout

ELEMENT_TYPES = {
    "f64": "float64", "f32": "float32", "f16": "float16", "boolean": "bool",
    "i64": "int64", "i32": "int32", "i16": "int16", "i8": "int8",
    "u64": "uint64", "u32": "uint32", "u16": "uint16", "u8": "uint8",
}  # fmt: skip

_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_SIZE = "[0-9]{1,18}"
_INPUT = r"(?P<name>[^][{}]*)(\{(?P<early_type>[^{}]*)\}\s*)?((?P<shape>\[[^][]*\])\s*)?(\{(?P<type>[^{}]*)\})?"
_PAIR = r"""(['"])(?P<input>.+?)\1\s*:\s*(['"])(?P<output>.+)\3|(?P<bare_input>[^:]+):(?P<bare_output>[^:]+)"""


def items(text: str) -> list[str]:
    """The parts of `text` between the commas that no bracket encloses."""
    parts, expected, start = [], [], 0
    for index, char in enumerate(text):
        if char in _CLOSERS:
            expected.append(_CLOSERS[char])
        elif char in _CLOSERS.values() and (not expected or expected.pop() != char):
            raise OptionError(f"the brackets in {text!r} do not match")
        elif char == "," and not expected:
            parts.append(text[start:index])
            start = index + 1
    if expected:
        raise OptionError(f"a bracket in {text!r} is not closed")
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def input_spec(text: str) -> InputSpec:
    """NAME[SHAPE]{TYPE}->VALUE, of which any part may be missing."""
    head, arrow, value = text.partition("->")
    match = re.fullmatch(_INPUT, head.strip())
    if not match or (match["type"] and match["early_type"]):
        raise OptionError(f"{text!r} is not of the form NAME[SHAPE]{{TYPE}}->VALUE")
    type_name = match["early_type"] if match["type"] is None else match["type"]
    return InputSpec(
        match["name"].strip(),
        shape(match["shape"]) if match["shape"] else None,
        None if type_name is None else element_type(type_name),
        literal(value) if arrow else None,
    )


def element_type(text: str) -> str:
    """NumPy's name for an OpenVINO or NumPy type."""
    name = ELEMENT_TYPES.get(text.strip().lower(), text.strip().lower())
    if name not in ELEMENT_TYPES.values():
        raise OptionError(f"{text!r} is not a type", hint=f"The types are {', '.join(ELEMENT_TYPES)}.")
    return name


def shape(text: str) -> tuple[Dimension, ...]:
    """[1,?,8], (1,-1,8) or [1..4 ? 8]."""
    if text[:1] + text[-1:] not in ("[]", "()"):
        raise OptionError(f"the shape {text!r} needs brackets, as in [1,?,8]")
    return tuple(dimension(word) for word in _words(text[1:-1]))


def dimension(text: str) -> Dimension:
    if text in ("?", "-1"):
        return None
    if re.fullmatch(_SIZE, text):
        return int(text)
    # A name begins with a capital, so that a size written as a word is not taken for one.
    if text.isidentifier() and text[0].isupper():
        return Between(name=text)
    match = re.fullmatch(rf"({_SIZE})?\.\.({_SIZE})?", text)
    if not match:
        raise OptionError(
            f"{text!r} is not a dimension",
            hint="Write a size, a range such as 1..50, ? for a free one, or a name that begins with a capital.",
        )
    bounds = Between(int(match[1] or 0), int(match[2]) if match[2] else None)
    if bounds.high is not None and bounds.high < bounds.low:
        raise OptionError(f"the range {text} is empty")
    return bounds.low if bounds.low == bounds.high else bounds


def literal(text: str) -> float | list[float]:
    """A number, True or False; or a list of them, flattened."""
    numbers = [_number(word) for word in _words(re.sub(r"[][()]", " ", text))]
    return numbers[0] if len(numbers) == 1 and "[" not in text else numbers


def _number(text: str) -> float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text) if re.fullmatch("[-+]?[0-9]{1,20}", text) else float(text)
    except ValueError:
        raise OptionError(f"{text!r} is not a number") from None


def _words(text: str) -> list[str]:
    """Splits at commas and spaces. Two commas in a row give an empty word, which the caller then reports."""
    if not text.strip():
        return []
    return [word for part in text.strip().removesuffix(",").split(",") for word in part.split() or [""]]


def channel_values(text: str) -> ChannelValues:
    """NAME[1,2,3], [127.5] or (1,2,3)."""
    match = re.fullmatch(r"([^][()]*)[\[(]([^][()]*)[\])]", text)
    if not match or not match[2].strip():
        raise OptionError(f"{text!r} is not of the form NAME[VALUES] or [VALUES]")
    return ChannelValues(match[1].strip(), tuple(map(_number, _words(match[2]))))


def layout(text: str) -> Layout:
    """nhwc, [n,h,w,c] or nhwc->nchw; with a name, x(nhwc->nchw) or x[n,h,w,c]."""
    named = re.fullmatch(r"([^()]*)\((.*)\)", text) or re.fullmatch(r"([^][>]+)(\[.*\])", text)
    name, axes = named.groups() if named else ("", text)
    source, arrow, target = axes.partition("->")
    return Layout(name.strip(), _axis_names(source), _axis_names(target) if arrow else ())


def _axis_names(text: str) -> tuple[str, ...]:
    text = text.strip().lower()
    names = _words(text[1:-1]) if text.startswith("[") else re.findall(r"\.\.\.|.", text)
    known = [name for name in names if name != "?"]
    if not names or len(set(known)) < len(known) or not all(name.isalnum() or name == "..." for name in known):
        raise OptionError(f"{text!r} is not a layout", hint="Name each axis once, as in nhwc, n?c, ...c or [n,time,c].")
    return tuple(names)


def transform(text: str) -> tuple[tuple[str, str], ...] | None:
    """The pairs that MakeStateful names, or None for LowLatency2."""
    # Either way a state starts from the model's own initial value, so this argument changes nothing.
    if re.fullmatch(r"LowLatency2(\[(use_const_initializer=(?i:true|false))?\])?", "".join(text.split())):
        return None
    match = re.fullmatch(r"MakeStateful\s*\[\s*param_res_names\s*=\s*\{(.*)\}\s*\]", text)
    pairs = [pair for item in items(match[1]) if (pair := re.fullmatch(_PAIR, item))] if match else []
    if not match or not pairs or len(pairs) < len(items(match[1])):
        raise OptionError(
            f"{text!r} is not a supported transform",
            hint="They are LowLatency2 and MakeStateful[param_res_names={'INPUT':'OUTPUT'}].",
        )
    return tuple((p["input"] or p["bare_input"].strip(), p["output"] or p["bare_output"].strip()) for p in pairs)
