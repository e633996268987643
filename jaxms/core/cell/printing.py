"""The string representation of a Cell."""

import textwrap
from typing import Any


def format_cell(cell: Any, show_counts: bool = False) -> str:
    """Format a Cell, or a Flax child, with its arguments and its children.

    With `show_counts`, each Cell's line also gives its number of trainable elements.
    """
    if not hasattr(cell, "extend_repr"):
        return repr(cell)
    children = [
        f"({name}): {format_cell(child, True) if show_counts else repr(child)}"
        for name, child in cell._get_children().items()
    ]
    body = cell.extend_repr()
    if children:
        body = "\n" + textwrap.indent("\n".join(filter(None, [body, *children])), "  ") + "\n"
    lines = f"{cell.cls_name}({body})".split("\n")
    if show_counts and (element_count := sum(weight.size for weight in cell.trainable_params())):
        lines[0] += f"  # {element_count:,} parameters"
    return "\n".join(lines)
