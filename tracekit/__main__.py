from tracekit.cli import start

start()
