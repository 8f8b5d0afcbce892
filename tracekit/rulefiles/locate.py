"""Where rule files are: at a path, bundled, or named by the project."""

import os
from pathlib import Path
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.rules.document import read_text
from tracekit.wording import listing, nearest

DEFAULT_FILE = "tracekit.yaml"


def bundled() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # The wheel carries the folder inside the package; a checkout has it beside.
    folder = package / "bundled" if (package / "bundled").is_dir() else package.parent / "rules"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def configured() -> list[str]:
    """The rule files of the project in the working folder, if it names any."""
    if Path(DEFAULT_FILE).is_file():
        return [DEFAULT_FILE]
    project = Path("pyproject.toml")
    if not project.is_file():
        return []
    import tomllib

    try:
        named = tomllib.loads(read_text(project, project.name)).get("tool", {}).get("tracekit", {}).get("rules", [])
    except (tomllib.TOMLDecodeError, AttributeError) as error:
        raise TracekitError(f"pyproject.toml: cannot read [tool.tracekit]: {error}; mend it, or pass --rules") from None
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise TracekitError('pyproject.toml: `rules` under [tool.tracekit] takes a path, as in rules = "rules.yaml"')
    return names


class RuleFilePath(NamedTuple):
    path: Path
    shown: str

    @classmethod
    def find(cls, name: str, folder: str = "", at: Place | None = None) -> "RuleFilePath":
        path = os.path.normpath(os.path.join(folder, name)) if folder else name
        if os.path.exists(path) and not os.path.isdir(path):
            return cls(Path(path).resolve(), path)
        known = bundled()
        if name in known:
            return cls(known[name], known[name].name)
        close = nearest(Path(name).stem, known)
        fix = f"did you mean the bundled `{close}`?" if close else f"give a path, or one of {listing(known, 'or', 30)}"
        raise TracekitError(f"{at}: no such rule file as {path}; {fix}" if at else f"{path}: no such rule file; {fix}")
