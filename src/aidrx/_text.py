"""Users' text made safe to show, and shares made exact enough to show."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def spelt_out(text: str) -> str:
    r"""With what could drive a terminal, reorder a line, or not be held in SVG or UTF-8, written as an escape.

    >>> print(spelt_out("a\x1bb"))
    a\x1bb
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float, below: float = 1) -> str:
    """A share, with as many digits as it takes not to round it up to `below`.

    >>> percent(0.98), percent(0.5432), percent(0.99999), percent(1), percent(0.97996, below=0.98)
    ('98%', '54.3%', '99.999%', '100%', '97.996%')
    """
    digits = next((n for n in range(1, 9) if round(100 * share, n) < round(100 * below, 9)), 1)
    return f"{round(100 * share, digits):.10g}%"
