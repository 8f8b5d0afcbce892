"""Copy the manual to the folder that the site is built from. `make site` runs this.

A site has only what is in that folder, but the manual also links to examples, rule files and source. So each such file
or folder gets a page under `files/`, and the links are changed to lead there.
"""

import os
import re
import shutil
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_STAGED = _ROOT / "build" / "site-source"  # The `docs_dir` of zensical.toml.
_CODE_OR_LINK = re.compile(
    r"^(`{3,}).*?^\1$|`[^`\n]*`|(?<=\]\()(?P<target>[^)#:\s]+)(?=[)#])", re.MULTILINE | re.DOTALL
)
_COPIED = (".ipynb", ".png", ".svg")
_NOT_IN_SEARCH = "---\nsearch:\n  exclude: true\n---\n"


def stage(root: Path, folder: Path) -> None:
    docs = root / "docs"
    sources, broken = sorted(docs.glob("*.md")), []

    def place(source: Path) -> Path:
        if source.is_relative_to(docs) and source.is_file():
            return folder / source.relative_to(docs)
        copy = (
            folder / "files" / re.sub(r"(^|/)\.", r"\1", source.relative_to(root).as_posix())
        )  # The site skips dotfiles.
        return copy if source.suffix in (".md", *_COPIED) else copy.with_name(copy.name + ".md")

    def relinked(found: re.Match[str]) -> str:
        if not found["target"]:
            return found[0]
        target = (source.parent / found["target"]).resolve()
        if not target.exists() or not target.is_relative_to(root):
            broken.append(f"{source.relative_to(root)}: the link to {found['target']} leads nowhere")
            return found[0]
        if target not in sources:
            sources.append(target)
        return Path(os.path.relpath(place(target), place(source).parent)).as_posix()

    for source in sources:
        place(source).parent.mkdir(parents=True, exist_ok=True)
        if source.suffix in _COPIED:
            shutil.copyfile(source, place(source))
        else:
            text = _CODE_OR_LINK.sub(relinked, _markdown(source, root))
            place(source).write_text(("" if source.parent == docs else _NOT_IN_SEARCH) + text, encoding="utf-8")
    if broken:
        raise SystemExit("\n".join(broken))


def _markdown(source: Path, root: Path) -> str:
    title = f"# `{source.relative_to(root).as_posix()}`\n\n"
    if source.is_dir():
        names = sorted(each.name for each in source.iterdir() if each.name not in ("__pycache__", "node_modules"))
        return title + "This folder of the repository has:\n\n" + "".join(f"- `{name}`\n" for name in names)
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".md":
        # GitHub needs a bar in a table's code to be escaped, and the site would show the backslash.
        return re.sub(
            r"(?m)^\|.*", lambda row: re.sub("`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0]), text
        )
    return f"{title}``````{source.suffix[1:]}\n{text.rstrip()}\n``````\n"


if __name__ == "__main__":
    shutil.rmtree(_STAGED, ignore_errors=True)
    stage(_ROOT, _STAGED)
    shutil.copy(_ROOT / "scripts" / "site.css", _STAGED)
