"""Users' text made safe to show, and shares made exact enough to show."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def spelt_out(text: str) -> str:
    r"""With what could drive a terminal, reorder a line, or not be held in SVG or UTF-8, written as an escape.

    >>> print(spelt_out("a\x1bb"))
    a\x1bb
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float) -> str:
    """A share of packets. Near all of them it has more digits, so that it is never rounded up to all.

    >>> percent(0.98), percent(0.5432), percent(0.99999), percent(1)
    ('98%', '54.3%', '99.999%', '100%')
    """
    digits = next((n for n in range(1, 9) if round(100 * share, n) < 100), 0)
    return f"{round(100 * share, digits):.10g}%"
