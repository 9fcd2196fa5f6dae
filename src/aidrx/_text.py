"""Users' text, made safe to show."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def spelt_out(text: str) -> str:
    r"""With what could drive a terminal, reorder a line, or not be held in SVG or UTF-8, written as an escape.

    >>> print(spelt_out("a\x1bb"))
    a\x1bb
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
