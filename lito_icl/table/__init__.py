"""What a table's columns are, which cells are valid, and the way back to the user's dtypes."""

from lito_icl.table.columns import INVALID, Category, Column, Number
from lito_icl.table.schema import Schema, Table, learn_table
from lito_icl.table.validation import Validator

__all__ = ["INVALID", "Category", "Column", "Number", "Schema", "Table", "Validator", "learn_table"]
