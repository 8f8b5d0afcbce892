"""Bytes: files, compression, object storage, and the limits on them."""
