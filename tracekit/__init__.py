"""tracekit, the linter for AI-agent runs. The names in `__all__` are public; every module is private."""

TYPE_CHECKING = False  # To import `typing` would double the time that a hook takes to start.

if TYPE_CHECKING:
    from tracekit.api.diagram import Diagram
    from tracekit.api.guard import Guard
    from tracekit.api.rules import Rules
    from tracekit.api.runs import Run, Runs, load
    from tracekit.errors import TracekitError
    from tracekit.exporter import FileExporter
    from tracekit.live.finding import Finding, Refused

__all__ = ["Diagram", "FileExporter", "Finding", "Guard", "Refused", "Rules", "Run", "Runs", "TracekitError", "load"]

# Each name is imported when it is first used, so that nothing pays for Polars without needing it.
_MODULES = {
    "Diagram": "api.diagram",
    "FileExporter": "exporter",
    "Finding": "live.finding",
    "Guard": "api.guard",
    "Refused": "live.finding",
    "Rules": "api.rules",
    "Run": "api.runs",
    "Runs": "api.runs",
    "load": "api.runs",
    "TracekitError": "errors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'tracekit' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module(f"tracekit.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
