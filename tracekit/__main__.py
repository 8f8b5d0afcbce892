import sys


def start() -> None:
    if sys.argv[1:2] == ["hook"]:
        from tracekit.hook_client import forward

        forward(sys.argv[1:])
    from tracekit.cli import start as run_command

    run_command()


if __name__ == "__main__":
    start()
