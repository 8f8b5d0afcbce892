"""The encoding of a file that a person or a program saved."""

import codecs

# With more candidates, short Western text would be taken for another code page.
_CANDIDATES = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")


def detect_encoding(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_CANDIDATES, compat_names=False)
    return found["encoding"] or "cp1252"  # It names none for text that has control characters.


def decode_text(data: bytes, final: bool = False) -> str:
    """Unless `final`, the data may end inside a character, which is left out. UTF-8 needs no detection."""
    try:
        return codecs.utf_8_decode(data, "strict", final)[0]
    except UnicodeDecodeError:
        # UTF-16 and UTF-32 have zero bytes. Without them one candidate is left, and detecting it on each line is slow.
        return data.decode(detect_encoding(data) if b"\0" in data else "cp1252", errors="replace")
