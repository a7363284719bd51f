"""The cell encoding: one token for each cell."""

from local_backend.cell.model import CellModel

__all__ = ["CellModel"]
