"""Users' text, made safe to show."""


def printable(text: str, encoding: str = "utf-8") -> str:
    r"""One line of text, with a backslash escape for whatever is invisible or cannot be encoded.

    >>> print(printable("café\x1b[2J\n", "ascii"))
    caf\xe9\x1b[2J\n
    """
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return text.encode(encoding, "backslashreplace").decode(encoding)
