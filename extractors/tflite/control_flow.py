"""Loops, branches and variables."""

from __future__ import annotations

from mo_rnn.plugin import Body, Builder, Value, control, extractor


@extractor("tflite", "WHILE")
def while_loop(b: Builder, *states: Value, condition: Body, body: Body) -> tuple[Value, ...]:
    return control.while_loop(b, lambda b, now: condition(b, *now)[0], lambda b, now: body(b, *now), states)


@extractor("tflite", "IF")
def branch(b: Builder, condition: Value, *arguments: Value, then: Body, otherwise: Body) -> tuple[Value, ...]:
    return control.branch(b, condition, lambda b: then(b, *arguments), lambda b: otherwise(b, *arguments))


@extractor("tflite", "STABLEHLO_COMPOSITE")
def composite(b: Builder, *arguments: Value, body: Body) -> list[Value]:
    """A named op that brings its own definition."""
    return body(b, *arguments)


@extractor("tflite", "read_state")
def read_state(b: Builder, initial: Value, *, name: str) -> Value:
    return b.read_state(name, initial)


@extractor("tflite", "write_state")
def write_state(b: Builder, value: Value, *, name: str) -> Value:
    b.assign_state(name, value)
    return value


@extractor("tflite", "READ_VARIABLE")
def read_variable(b: Builder, current: Value) -> Value:
    return current
