"""Writing a table as CSV, Parquet or JSON, by the ending of its file's name."""

from collections.abc import Iterable, Mapping
from io import IOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from aidrx._files import PathLike, open_output
from aidrx.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_SUFFIXES = (".csv", ".parquet", ".json")


def check_table_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot tell the format of {path}: end its name with {', '.join(_SUFFIXES)}")


def write_table(
    table: "pl.DataFrame", path: PathLike, inputs: Iterable[PathLike] = (), *, force: bool = False
) -> None:
    """In a CSV file, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import polars as pl

    check_table_name(path)
    suffix = Path(path).suffix.lower()
    with open_output(path, "table", inputs, force=force) as file:
        if suffix == ".csv":
            table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")).write_csv(file)
        elif suffix == ".parquet":
            table.write_parquet(file)
        else:
            table.write_json(cast(IOBase, file))


def flat_table(rows: Iterable[Mapping[str, Any]]) -> "pl.DataFrame":
    """One row for each JSON object, with a column such as `dl_delay_ms.mean` for each nested value."""
    import polars as pl

    return pl.DataFrame([_flattened(row) for row in rows], infer_schema_length=None, strict=False)


def _flattened(row: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "; ".join(map(str, value)) if isinstance(value, list | tuple) else value
    return flat
