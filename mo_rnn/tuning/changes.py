"""The changes of options that are worth timing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..options import Options
from ..summary import RecurrentLayer

# These rewrites rely on estimates of cost. All others save time on any machine, or are needed for a correct IR.
_OPTIONAL_REWRITES = ("add_body_for_usual_shape", "merge_sibling_layers", "convolve_by_product", "unroll_loop")


class Change(NamedTuple):
    title: str
    forms: tuple[tuple[str, str], ...] = ()
    disabled: tuple[str, ...] = ()

    def applied_to(self, options: Options) -> Options:
        forms = dict(options.forms) | dict(self.forms)
        return options.replace(forms=tuple(forms.items()), disable_replacers=options.disable_replacers + self.disabled)


def of_rewrites(options: Options, has_usual_body: bool) -> list[Change]:
    """The changes that switch off one rewrite each, and one that unrolls all layers.

    A layer of free length can be unrolled only in the body for the usual shape, so it cannot be asked for by name.
    """
    names = [name for name in _OPTIONAL_REWRITES if name not in options.disable_replacers]
    changes = [Change(f"without {name}", disabled=(name,)) for name in names]
    if has_usual_body and "" not in dict(options.forms):
        changes.append(Change("unrolled wherever a layer can be", forms=(("", "unrolled"),)))
    return changes


def of_forms(options: Options, layers: Sequence[RecurrentLayer]) -> list[Change]:
    """The changes of form, largest layers first. Layers of one kind and size change together.

    A layer whose form the user has asked for is left alone.
    """
    asked = dict(options.forms)
    groups: dict[tuple[str, int | None, str], list[RecurrentLayer]] = {}
    for layer in sorted(layers, key=lambda layer: -(layer.size or 0)):
        if not ("" in asked or layer.name in asked) and _can_be_named(layer.name):
            for form in _forms_to_try(layer):
                groups.setdefault((layer.kind, layer.size, form), []).append(layer)
    return [_change_of_form(group, form) for (_, _, form), group in groups.items()]


def _forms_to_try(layer: RecurrentLayer) -> tuple[str, ...]:
    """The layer's other forms. If a special body runs it in another form, its main form is tried for that too."""
    has_two_forms = layer.other_forms and layer.special_form not in ("", layer.form)
    return (layer.form, *layer.other_forms) if has_two_forms else layer.other_forms


def _can_be_named(name: str) -> bool:
    """Whether the layer's name can be written in `--forms`."""
    return bool(name) and name == name.strip() and "," not in name and name.isprintable()


def _change_of_form(layers: Sequence[RecurrentLayer], form: str) -> Change:
    names, first = list(dict.fromkeys(layer.name for layer in layers)), layers[0]
    others = f" and {len(names) - 1} more" * (len(names) > 1)
    size = f" of {first.size}" if first.size else ""
    return Change(f'"{first.name}"{others} ({first.kind}{size}) as {form}', tuple((name, form) for name in names))
