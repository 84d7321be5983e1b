"""Ways in and out: Gymnasium, arrays, tables, JSON and Storm's DRN."""

from refdp.formats.environments import from_gymnasium
from refdp.formats.export import to_arrays, to_table
from refdp.formats.matrices import from_arrays
from refdp.formats.storage import load, load_certificate, save

__all__ = ["from_arrays", "from_gymnasium", "load", "load_certificate", "save", "to_arrays", "to_table"]
