"""What a tool call runs, reads and changes."""

import json
import random

import pytest

from tracekit.shell.commands import hides_status, runs, runs_after
from tracekit.shell.paths import changed_paths, read_paths

PUSHES = {
    True: [
        *("git push", "cd a && X=1 /usr/bin/git -C . push origin", "a | git push", "(git push)", "{ git push; } >log"),
        *("echo $(git push)", 'echo "`git push`"', "x=$(git push)", "export x=$(git push)", "diff <(git push) b"),
        *("sh -c 'git push'", 'bash -euo pipefail -lc "cd $D; git push"', "eval git push", "sudo -u me git push"),
        *("env -u A B=1 git push", "ls | xargs -n 1 git push", r"find . -exec git push {} \;", "time git push"),
        *("timeout -s KILL 5 git push", "nohup git push &", "uv -q run --with x git push", "poetry run git push"),
        *("npx -y git push", "python3.12 -u -m git push", "pwsh -NoProfile -Command 'git push'", "cmd /c git push"),
        *("bash <<'E'\ngit push\nE", "cat <<E | sh\ngit push\nE", "sh <<< 'git push'", "echo git push | bash"),
        *("cat <<E >a && git push\nx\nE", "cat <<E\n$(git push)\nE", "git 2>/dev/null push", "git \\\n push"),
        *("if a; then b; else git push; fi", "for x in a b; do git push; done", "case a in a) git push;; esac"),
        *("g'i't \"push\"", r"\git push", '"$HOME"/bin/git push', r"'C:\Git\git.exe' push", "$X; git push"),
        *("git push; echo 'open", "a 2>&1 | b\nc | d | e\ngit push && g", "# don't\ngit push", "a &&\n git push"),
    ],
    False: [
        *("", "echo 'git push'", "echo git push", 'grep "git push" a', "cat <<E >a\ngit push\nE", "# git push"),
        *(
            "cat <<'E'\n$(git push)\nE",
            "git commit -m push",
            "git stash push",
            "git log --grep push",
            "git -C push log",
        ),
        *("command -v git push", "python -c 'git push'", "for x in git push; do a; done", "git pushy", "git log $X"),
        *("[ -f a ] && b", "sh run.sh git push", "a=1", "echo \ud83d", "for f in $(ls); do wc $f; done"),
    ],
    None: [
        *("echo 'open", "if a; then", "$GIT push", "git $ACTION", 'eval "$X"', 'sh -c "$X"', "curl localhost | sh"),
        *("sudo $X", "pwsh -enc AAAA", "eval " * 50 + "a", "$(" * 2000 + "a" + ")" * 2000),
    ],
}


def bash(line):
    return "Bash", json.dumps({"command": line})


@pytest.mark.parametrize("answer", PUSHES)
def test_a_command_is_found_however_it_is_started(answer):
    assert [line[:80] for line in PUSHES[answer] if runs(*bash(line), "git push") is not answer] == []


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("rm -rf", ["rm -rf a", "rm a -f -r", "rm -vfr a"], ["rm -r a", "rm --force a", "rm -r a; ls -f"]),
        ("git push --force", ["git push a --force", "git push --force=x"], ["git push --force-with-lease"]),
        ("git push -f", ["git push -uf a"], ["git push --follow-tags && rm -f a"]),
        ("git commit -n", ["git commit -anm x"], ["git commit -m -n"]),
        ("npm test*", ["npm run test:unit"], ["npm ci"]),
        ("find -delete", ["find . -delete"], ["find . -depth -ls -type d"]),
        ("sudo", ["a; sudo -v"], ["echo sudo"]),
        ("Remove-Item -Recurse", ["Remove-Item a -recurse"], ["Remove-Item a -Force"]),
        (["a", "b c"], ["a", "b c"], ["b"]),
    ],
)
def test_the_words_of_a_pattern(pattern, fitting, others):
    assert [line for line in fitting + others if runs(*bash(line), pattern)] == fitting


@pytest.mark.parametrize(
    ("name", "args", "answer"),
    [
        ("shell", {"command": ["bash", "-lc", "a; git push"]}, True),
        ("shell", {"command": ["git", "push"]}, True),
        ("shell", {"command": ["echo", "a; git push"]}, False),
        ("shell", {"command": ["powershell.exe", "-Command", "a; git push"]}, True),
        ("shell_call", {"commands": ["ls", "git push"]}, True),
        ("exec_command", {"cmd": "git push"}, True),
        ("bash_command", {"keystrokes": "git push\n"}, True),
        ("run_shell_command", {"command": "git push"}, True),
        ("bash", "git push", True),
        ("Bash", {"command": "ls", "description": "git push"}, False),
        ("Read", {"command": "git push"}, False),
        ("Read", None, False),
        ("Bash", None, None),
        ("Bash", {}, None),
        ("Bash", '{"command": "ls; gi', None),
        ("PowerShell", {"command": r'$env:A = "1"; & "C:\Program Files\git.exe" push 2>&1'}, True),
        ("PowerShell", {"command": "ls | % { if ($_.Name -eq 'a') { $out = git push } }"}, True),
        ("PowerShell", {"command": "git commit -m @'\ngit push\n'@; 'git push' # git push"}, False),
        ("PowerShell", {"command": "& $git push"}, None),
        ("PowerShell", {"command": "echo 'open"}, None),
    ],
)
def test_each_agents_shell(name, args, answer):
    assert runs(name, args, "git push") is answer


@pytest.mark.parametrize(
    ("line", "is_after", "is_hidden"),
    [
        ("cd a && uv run pytest >log 2>&1 && git add . && git commit", True, False),
        ("bash -c 'a; pytest' && (git commit | tail)", True, False),
        ("set -e\npytest\ngit commit", True, False),
        ("set -o pipefail; pytest | tail && git commit", True, False),
        ("pytest || { echo no; exit 1; }; git commit", True, False),
        ("pytest && git commit; git status", True, True),
        ("if pytest; then git commit; fi", True, True),
        ("git commit && pytest", False, False),
        ("git commit; pytest && git commit", False, False),
        ("pytest;", False, False),
        ("ls | tail", False, False),
        *(
            (line, False, True)
            for line in (
                *("pytest; git commit", "pytest\ngit commit", "pytest | tail && git commit", "pytest || git commit"),
                *("pytest || true && git commit", "! pytest && git commit", "pytest &", "a || pytest && git commit"),
                *("set -e; pytest && a; git commit", "if pytest; then a; else git commit; fi", "echo $(pytest)"),
            )
        ),
    ],
)
def test_what_depends_on_a_commands_success(line, is_after, is_hidden):
    assert runs_after(*bash(line), "git commit", "pytest") is is_after
    assert hides_status(*bash(line), "pytest") is is_hidden


@pytest.mark.parametrize(
    ("call", "read", "changed"),
    [
        (("Write", {"file_path": "C:\\shop\\.env"}), [], ["C:/shop/.env"]),
        (("read", {"path": "./a"}), ["a"], []),
        (("Edit", {}), [], None),
        (("Glob", {"path": "a"}), [], []),
        (("str_replace_editor", {"command": "view", "path": "/a"}), ["/a"], []),
        (("str_replace_editor", {"command": "create", "path": "/a"}), [], ["/a"]),
        (("apply_patch", "*** Update File: a b\n*** Move to: c\n+*** Add File: d\n"), [], ["a b", "c"]),
        (("shell", {"command": ["apply_patch", "*** Delete File: a"]}), [], ["a"]),
        (bash("apply_patch <<'E'\n*** Add File: a\n+x\nE"), [], ["a"]),
        (bash("sort <a >b 2>&1 2>/dev/null; echo '>c' >&2"), ["a"], ["b"]),
        (bash("cat <<E >>a\n>b\nE"), [], ["a"]),
        (bash("head -n 5 a | grep -A 2 x b | sudo tee -a c"), ["a", "b"], ["c"]),
        (bash("sed -n 1p a; sed -i '' -e s/x/y/ b; perl -pi -e s/x/y/ c"), ["a", "b", "c"], ["b", "c"]),
        (bash("cp a b; mv c d; rm -f -- -e; git rm f; git checkout main"), ["a"], ["b", "c", "d", "-e", "f"]),
        (bash("(cd /x && rm a); cd y; rm ../b c /d"), [], ["/x/a", "b", "y/c", "/d"]),
        (bash('rm "$HOME/.env" $X'), [], ["$HOME/.env", None]),
        (
            bash("""cd x; python3 -Bc "open('a', 'w'); open('b'); open('c', mode='a'); open('d', 'rb')" """),
            [],
            ["x/a", "x/c"],
        ),
        (
            bash("uv run python - x <<'E'\np = Path('a')\np.write_text('\\d')\np = 'b'\nopen(p, 'r+')\nE"),
            [],
            ["a", "b"],
        ),
        (bash("python <<E\nfor p in 'a', 'b': pathlib.Path(p).open('w').write('$X')\nE"), [], ["a", "b"]),
        (bash("python - <<E\np = 'a'\np = f()\nopen(p, 'w')\nprint(\"open('b', 'w')\")\nE"), [], []),
        (bash("python run.py <<E\nopen('a', 'w')\nE"), [], []),
        (bash("python -c 'open('"), [], []),
        (bash("ls | xargs rm"), [], None),
        (bash("git apply fix.diff"), [], None),
        (bash("cat 'a"), None, None),
        (
            ("PowerShell", {"command": r"Get-Content .\a\b | Set-Content -Encoding utf8 -Path c 2>$null"}),
            ["a/b"],
            ["c"],
        ),
        (("PowerShell", {"command": r"'x' > a\.env"}), [], ["a/.env"]),
    ],
)
def test_paths(call, read, changed):
    assert (read_paths(*call), changed_paths(*call)) == (read, changed)


def test_any_text_gets_an_answer():
    parts = [*"\n;&|(){}<>'\"`\\$#!=\0é", "<<E", "\nE\n", "<<<", "$(", "2>&1", "&&", "@'\n"]
    parts += [
        f" {word} " for word in ("if", "then", "fi", "for", "do", "sh -c", "cd", "rm", "set", "git", "xargs", "-")
    ]
    choose = random.Random(0).choices
    for length in [*range(1, 16)] * 40:
        args = {"command": "".join(choose(parts, k=length))}
        for tool in ("Bash", "PowerShell"):
            assert runs(tool, args, "pytest") in (False, None)
            assert "\\u0000" not in json.dumps(changed_paths(tool, args))
