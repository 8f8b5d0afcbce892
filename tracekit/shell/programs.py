"""What the common programs do with their arguments, as data."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Wrapper(NamedTuple):
    """A program that runs the rest of its arguments as a command."""

    valued: str = ""
    """Its options that take the next word as their value."""
    skips: int = 0
    """How many words of its own come before the command."""


_UV = Wrapper(
    "--with --with-requirements --with-editable --from --python -p --project --directory --package --extra --group "
    "--only-group --no-group --env-file --index"
)
_NPX = Wrapper("-p --package -w --workspace --filter -F -C --dir --prefix --cwd")
_CONDA = Wrapper("-n --name -p --prefix --cwd")
WRAPPERS = {
    **dict.fromkeys(["command", "builtin", "exec", "nohup", "setsid", "busybox", "winpty", "xvfb-run"], Wrapper()),
    **dict.fromkeys(["sudo", "doas"], Wrapper("-u --user -g --group -h -p -C -D")),
    **dict.fromkeys(["env", "cross-env"], Wrapper("-u --unset -C --chdir")),
    **dict.fromkeys(["nice", "ionice", "stdbuf", "watch"], Wrapper("-n -c -i -o -e")),
    **dict.fromkeys(["timeout", "gtimeout"], Wrapper("-s --signal -k --kill-after", skips=1)),
    **dict.fromkeys(["uv run", "uvx"], _UV),
    **dict.fromkeys(["npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "yarn run"], _NPX),
    **dict.fromkeys(["poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "rye run"], Wrapper("-C")),
    **dict.fromkeys(["conda run", "mamba run", "micromamba run"], _CONDA),
    "bundle exec": Wrapper(),
    "coverage run": Wrapper("--source --rcfile --include --omit"),
    "docker exec": Wrapper("-e --env -u --user -w --workdir", skips=1),
    "flock": Wrapper("-w", skips=1),
    "pixi run": Wrapper("-e --environment"),
    "time": Wrapper("-f -o"),
    "xargs": Wrapper("-I -n -P -L -d -a -s -E"),
}
WRAPPING_PROGRAMS = {name.split()[0] for name in WRAPPERS}
PYTHON = re.compile(r"py|python[\d.]*")
BASH_LIKE = {"sh", "bash", "zsh", "dash", "ksh", "ash"}
POWERSHELL_LIKE = {"pwsh", "powershell", "cmd"}
CHANGES_FOLDER = {"cd", "pushd", "set-location", "push-location"}
# These write a long option with one dash, so `-name` is not `-n -a -m -e`.
ONE_DASH = {"find", "go", "java", "terraform", "ffmpeg", "xcodebuild", "pwsh", "powershell"}
GIT_VALUED = "-C -c --git-dir --work-tree --namespace"


class FileUse(NamedTuple):
    """Which of a program's operands it reads, and which it changes."""

    reads: slice = slice(0)
    changes: slice = slice(0)
    valued: str = ""
    script: str = ""
    """Its first operand is a script or a pattern, unless one of these options gave that."""


_ALL, _FIRST, _LAST, _BUT_LAST = slice(None), slice(1), slice(-1, None), slice(-1)
_SEARCH = "-A -B -C -m -e -f --regexp --file --include --exclude --exclude-dir"
FILE_USES = {
    **dict.fromkeys(["cat", "tac", "nl", "less", "more", "bat", "wc", "diff", "cmp", "base64"], FileUse(_ALL)),
    **dict.fromkeys(["strings", "xxd", "od"], FileUse(_ALL, valued="-n -l -s -t -N")),
    **dict.fromkeys(["head", "tail"], FileUse(_ALL, valued="-n -c --lines --bytes")),
    **dict.fromkeys(["sort", "cut"], FileUse(_ALL, valued="-k -t -o -d -f -c")),
    **dict.fromkeys(["source", ".", "get-content", "gc"], FileUse(_FIRST)),
    **dict.fromkeys(["grep", "egrep", "fgrep"], FileUse(_ALL, valued=_SEARCH, script="-e -f --regexp --file")),
    "rg": FileUse(_ALL, valued=f"{_SEARCH} -g --glob -t --type -T", script="-e -f --regexp --files"),
    "sed": FileUse(_ALL, valued="-e -f --expression --file", script="-e -f --expression --file"),
    "perl": FileUse(_ALL, valued="-e -E -pe -ne", script="-e -E -pe -ne"),
    "awk": FileUse(_ALL, valued="-F -v -f", script="-f"),
    "jq": FileUse(_ALL, valued="-f", script="-f"),
    **dict.fromkeys(["rm", "unlink", "tee", "mv", "git rm", "git mv", "del"], FileUse(changes=_ALL)),
    **dict.fromkeys(["touch", "truncate", "shred"], FileUse(changes=_ALL, valued="-s -d -t -r -n")),
    **dict.fromkeys(["cp", "copy-item", "copy"], FileUse(_BUT_LAST, _LAST)),
    "ln": FileUse(changes=_LAST),
    **dict.fromkeys(["remove-item", "move-item", "rename-item"], FileUse(changes=_ALL)),
    **dict.fromkeys(["set-content", "add-content", "clear-content", "out-file"], FileUse(changes=_FIRST)),
    **dict.fromkeys(["new-item", "tee-object"], FileUse(changes=_FIRST)),
}
EDITS_IN_PLACE = {"sed", "perl"}
CMDLET_VALUED = "-value -encoding -itemtype -type -totalcount -tail -head -first -erroraction -filter -include -exclude"


@lru_cache(1024)
def program_name(word: str) -> str:
    return re.sub(r"\.(exe|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2].lower())


def operand_places(arguments: Sequence[str], valued: str) -> list[int]:
    """Where the words are that are neither options nor their values."""
    places: list[int] = []
    options, is_value = valued.split(), False
    for at, word in enumerate(arguments):
        if is_value:
            is_value = False
        elif word == "--":
            return [*places, *range(at + 1, len(arguments))]
        elif word.startswith("-"):
            is_value = word in options
        else:
            places.append(at)
    return places
