"""The paths that the start of an input has, to suggest a spelling for one that no step had."""

from contextlib import closing
from itertools import islice

from tracekit.execute.decode import DecodedRows, Decoder
from tracekit.execute.options import OutputNeeds
from tracekit.read.inputs import Inputs
from tracekit.rules.machine import Machine
from tracekit.rules.paths import field_of
from tracekit.steps.activities import DATA, data_columns
from tracekit.values import Value, parsed

_SAMPLE_BYTES = 2 << 20
_VALUES_PER_COLUMN = 1000
_BATCHES = _DEPTH = 3


def sampled_paths(inputs: Inputs, rules: Machine) -> set[str]:
    """Only the paths that rules name were decoded, so this reads again. A pipe or a large document gives none."""
    found: set[str] = set()
    if not inputs.size or ((sample := next(inputs.shares(_SAMPLE_BYTES))).size or 0) > 4 * _SAMPLE_BYTES:
        return found
    with closing(Decoder([rules], OutputNeeds(content=True), inputs.names).decode(sample, 1, None)) as pieces:
        first = [piece.rows for piece in islice(pieces, _BATCHES) if isinstance(piece, DecodedRows)]
    for name, values in ((name, rows[name]) for rows in first for name in data_columns(rows)):
        for text in values.drop_nulls().unique(maintain_order=True).head(_VALUES_PER_COLUMN):
            found.update(_paths(field_of(name.removeprefix(DATA)), text, _DEPTH))
    return found


def _paths(path: str, value: Value, depth: int) -> list[str]:
    members = inside.items() if depth and isinstance(inside := parsed(value), dict) else ()
    return [path, *(each for key, member in members for each in _paths(f"{path}.{key}", member, depth - 1))]
