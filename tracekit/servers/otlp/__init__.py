"""An OTLP/HTTP receiver: what it stores, and when it lints."""
