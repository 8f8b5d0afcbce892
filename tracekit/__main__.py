import sys

_READ_FILES = ("scan", "lint", "diff", "learn", "show", "stats", "report", "inspect", "convert")


def start() -> None:
    command = sys.argv[1] if sys.argv[1:] else None
    if command == "hook":
        from tracekit.hook_client import forward

        forward(sys.argv[1:])
    if command not in _READ_FILES:
        _run()
        return
    from tracekit.execute.early import prepared

    with prepared(sys.argv[2:]):
        _run()


def _run() -> None:
    from tracekit.cli import start as run_command

    run_command()


if __name__ == "__main__":
    start()
