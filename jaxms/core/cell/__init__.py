"""Cell: its members, its execution and its Flax children."""

from jaxms.core.cell.cell import Cell
