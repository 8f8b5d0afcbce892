"""A hook's rules. They stay loaded until one of their files changes, since one process may answer many events."""

import os
from hashlib import blake2b
from pathlib import Path

from tracekit.api.guard import require_guardable
from tracekit.errors import TracekitError
from tracekit.live.finding import Finding
from tracekit.live.recording import Json, mask_of, reads_messages, recorded
from tracekit.rulefiles.load import load_machine
from tracekit.rulefiles.locate import RuleFilePath, bundled

_MOST_LOADED = 16
_loaded: dict[Path, "RuleSet"] = {}


class RuleSet:
    def __init__(self, path: Path) -> None:
        is_bundled = bundled().get(path.stem) == path
        self.source = path.stem if is_bundled else str(path)
        """What names these rules from any folder."""
        self.label = path.stem if is_bundled else f"{path.stem}-{blake2b(bytes(path), digest_size=4).hexdigest()}"
        self.machine = machine = load_machine(path)
        require_guardable(machine)
        self._contents = self._read()
        self._mask, self.reads_messages = mask_of(machine), reads_messages(machine)
        self.ever_asks = any(entry.ask for each in machine.family for entry in each.keys.states.values()) or any(
            rule.ask for each in machine.family for rule in each.keys.rules.values()
        )

    def _read(self) -> list[bytes] | None:
        """Times of change are too coarse to tell by."""
        try:
            return [Path(path).read_bytes() for path, _ in self.machine.files]
        except OSError:
            return None

    def is_current(self) -> bool:
        return self._contents is not None and self._contents == self._read()

    def kept(self, **given: object) -> dict[str, Json]:
        return {key: recorded(value, self._mask[key]) for key, value in given.items() if key in self._mask}

    def asks(self, finding: Finding) -> bool:
        """A state's `ask` does not soften a named rule."""
        for each in self.machine.family:
            if finding.rule_name:
                if any(rule.ask for name, rule in each.keys.rules.items() if name == finding.rule_name):
                    return True
            elif finding.state and any(entry.ask for entry in each.profile(finding.state).entries.values()):
                return True
        return False

    def default_store(self) -> str:
        """Each rule file has its own, since a store holds only the values that its rules name."""
        folder = Path.home() / ".tracekit"
        try:
            folder.mkdir(0o700, exist_ok=True)
        except OSError as error:
            fix = "set HOME to a folder that you may write to, or pass --store FILE"
            raise TracekitError(f"{folder}: cannot make this folder: {error.strerror}; {fix}") from None
        return os.fspath(folder / f"{self.label}.db")


def rule_set(source: str) -> RuleSet:
    path = RuleFilePath.find(source).path
    known = _loaded.pop(path, None)
    _loaded[path] = rules = known if known and known.is_current() else RuleSet(path)
    if len(_loaded) > _MOST_LOADED:
        del _loaded[next(iter(_loaded))]
    return rules
