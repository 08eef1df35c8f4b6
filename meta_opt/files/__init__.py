"""Reading users' files, and the one place that replaces or removes a file."""

from meta_opt.files.places import bundled, cache_folder
from meta_opt.files.reading import check_format, check_size, is_file, protecting_inputs, read_text
from meta_opt.files.writing import (
    check_replaceable,
    check_together,
    check_writable,
    inherit,
    is_own,
    is_recorded,
    output_folder,
    remove_own,
    replacing,
    sole_writer,
    write_bytes,
    write_text,
)

__all__ = [
    "bundled",
    "cache_folder",
    "check_format",
    "check_replaceable",
    "check_size",
    "check_together",
    "check_writable",
    "inherit",
    "is_file",
    "is_own",
    "is_recorded",
    "output_folder",
    "protecting_inputs",
    "read_text",
    "remove_own",
    "replacing",
    "sole_writer",
    "write_bytes",
    "write_text",
]
