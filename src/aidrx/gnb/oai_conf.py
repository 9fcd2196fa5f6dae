"""The keys of an OpenAirInterface .conf file. Those that aidrx reads have unique names, so nesting is left out."""

import re

from aidrx.gnb.config_files import Section, only

_COMMENT = re.compile(r'("[^"\n]*")|/\*.*?(?:\*/|\Z)|(?:#|//)[^\n]*', re.DOTALL)
_SETTING = re.compile(
    r'(@include)\s*"([^"\n]*)"|\b(\w+)\s*[=:]\s*(?:"([^"\n]*)"|([^;,\s(){}\[\]]*))|"[^"\n]*"'
)

Keys = dict[str, list[str]]
"""Each key, with its value in each carrier or cell."""


def keys_of(text: str) -> Keys:
    keys: Keys = {}
    for include, path, key, quoted, bare in _SETTING.findall(
        _COMMENT.sub(lambda match: match[1] or "", text)
    ):
        if include or key:
            keys.setdefault(include or key, []).append(path or quoted or bare.removesuffix("L"))
    return keys


def laid_over(base: str, text: str) -> str:
    merged = keys_of(base) | keys_of(text)
    return "".join(
        f'{key} "{value}"\n' if key == "@include" else f'{key} = "{value}";\n'
        for key, values in merged.items()
        for value in values
    )


def agreed(keys: Keys, pattern: str) -> Section:
    """The keys whose names match, each with the value that all carriers give it."""
    return {key: only(values, key) for key, values in keys.items() if re.fullmatch(pattern, key)}
