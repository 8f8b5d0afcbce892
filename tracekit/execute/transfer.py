"""A result on its way between processes. Frames go as Arrow files, since pickling one copies it several times."""

import pickle
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

_Item = TypeVar("_Item")
_PICKLE = "pickle"


def save_result(work: Callable[[_Item], object], item: _Item, folder: Path) -> Path:
    """A pipe would be slow, since the reading thread waits for the GIL after each small piece."""
    result, names = work(item), map(str, count())

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            if not isinstance(value, pl.DataFrame):
                return None
            value.write_ipc_stream(folder / (name := next(names)))
            return name

    folder.mkdir()
    with (folder / _PICKLE).open("wb") as file:
        Pickler(file).dump(result)
    return folder


def load_result(folder: Path) -> Any:
    """It also removes the folder."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> pl.DataFrame:
            with (folder / name).open("rb") as frame:
                return pl.read_ipc_stream(frame)

    with (folder / _PICKLE).open("rb") as file:
        result = Unpickler(file).load()
    shutil.rmtree(folder)
    return result
