"""The parts of tracekit that listen for other programs."""
