"""Spells a `Document` as XML. Plain strings are several times faster here than an element tree."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

from .document import SOURCE_SECTION, Attributes, Body, Document, Layer, Link, Network, Port, body_tag

_NOT_PLAIN = re.compile('[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]')
_TAG = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def to_xml(document: Document) -> bytes:
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        f'<net name="{_escape(document.name)}" version="{document.version}">',
        *_network(document.network, "\t"),
        "\t<rt_info>",
        *_metadata(document.metadata, "\t\t"),
        "\t</rt_info>",
        "</net>\n",
    ]
    return "\n".join(lines).encode()


def _metadata(entries: Attributes, indent: str, nests: bool = True) -> Iterator[str]:
    sections: dict[str, dict[str, str]] = {}
    for key, value in entries.items():
        section, slash, rest = key.partition("/")
        if nests and slash:
            sections.setdefault(section, {})[rest] = value
        else:
            yield f'{indent}<{_metadata_start(key)} value="{_exact(value)}"/>'
    for section, inner in sections.items():
        start = _metadata_start(section)
        yield f"{indent}<{start}>"
        yield from _metadata(inner, indent + "\t", section != SOURCE_SECTION)
        yield f"{indent}</{start.split()[0]}>"


def _metadata_start(key: str) -> str:
    """How an entry's element begins. The key is the tag where XML allows it, since older runtimes know only that."""
    return key if _TAG.fullmatch(key) else f'info name="{_exact(key)}"'


def _exact(text: str) -> str:
    """Escapes metadata, and keeps its control characters. XML 1.0 forbids them, but OpenVINO reads them by number."""
    return _NOT_PLAIN.sub(lambda x: f"&#{ord(x[0])};" if "\0" < x[0] < " " else _escape_character(x), text)


def _network(network: Network, indent: str) -> Iterator[str]:
    yield f"{indent}<layers>"
    for layer in network.layers:
        yield from _layer(layer, indent + "\t")
    yield f"{indent}</layers>"
    yield f"{indent}<edges>"
    for source, output, target, port in network.edges:
        yield f'{indent}\t<edge from-layer="{source}" from-port="{output}" to-layer="{target}" to-port="{port}"/>'
    yield f"{indent}</edges>"


def _layer(layer: Layer, indent: str) -> Iterator[str]:
    inner = indent + "\t"
    identity = {"name": layer.name, "type": layer.type, "version": layer.version}
    yield f'{indent}<layer id="{layer.id}"{_attributes(identity)}>'
    if layer.attributes:
        yield f"{inner}<data{_attributes(layer.attributes)}/>"
    if layer.markers:
        markers = (f'<attribute name="{_escape(marker)}" version="0"/>' for marker in layer.markers)
        yield f"{inner}<rt_info>{''.join(markers)}</rt_info>"
    for tag, ports in (("input", layer.inputs), ("output", layer.outputs)):
        if ports:
            yield f"{inner}<{tag}>"
            for port in ports:
                yield f"{inner}\t{_port(port)}"
            yield f"{inner}</{tag}>"
    for body in layer.bodies:
        yield from _body(body, inner)
    yield f"{indent}</layer>"


@functools.lru_cache(1024)  # most ports are alike
def _port(port: Port) -> str:
    names = ",".join(map(_list_item, port.names))
    optional = {key: value for key, value in (("precision", port.precision), ("names", names)) if value}
    dims = "".join([f"<dim>{dim}</dim>" for dim in port.dims])
    return f'<port id="{port.id}"{_attributes(optional)}>{dims}</port>'


def _list_item(name: str) -> str:
    """Escapes a name for a list with commas.

    The format has no escape for a backslash. A final one would hide the comma after it, and crashes OpenVINO 2024.6.
    """
    return re.sub(r"\\\Z", r"\\x5c", name).replace(",", "\\,")


def _body(body: Body, indent: str) -> Iterator[str]:
    yield f"{indent}<{body_tag(body.branch, 'port_map')}>"
    yield from _links("input", body.inputs, indent + "\t")
    yield from _links("output", body.outputs, indent + "\t")
    yield f"{indent}</{body_tag(body.branch, 'port_map')}>"
    if body.back_edges:
        yield f"{indent}<back_edges>"
        for result, parameter in body.back_edges:
            yield f'{indent}\t<edge from-layer="{result}" to-layer="{parameter}"/>'
        yield f"{indent}</back_edges>"
    yield f"{indent}<{body_tag(body.branch, 'body')}>"
    yield from _network(body.network, indent + "\t")
    yield f"{indent}</{body_tag(body.branch, 'body')}>"


def _links(tag: str, links: Sequence[Link], indent: str) -> Iterator[str]:
    for port, layer, attributes in links:
        yield f'{indent}<{tag} external_port_id="{port}" internal_layer_id="{layer}"{_attributes(attributes)}/>'


def _attributes(attributes: Attributes) -> str:
    return "".join([f' {name}="{_escape(value)}"' for name, value in attributes.items()])


def _escape(text: str) -> str:
    """A character that XML cannot hold in any form is written as its Python escape."""
    return _NOT_PLAIN.sub(_escape_character, text)


def _escape_character(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0]) or ascii(match[0])[1:-1]
