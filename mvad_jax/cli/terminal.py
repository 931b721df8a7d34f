"""Users' text made safe to print."""

import sys


def printable(text: str) -> str:
    r"""One line, with control characters spelled out so that a terminal does not obey them.

    >>> print(printable("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
