"""Text from a model or a cluster, made safe to show."""

import unicodedata

# Controls, format characters such as bidi overrides, lone surrogates, and line and paragraph separators.
HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def visible(text: str) -> str:
    """Spells out each character that could move the cursor, hide text or reorder it. Newlines stay."""
    return "".join(ascii(c)[1:-1] if c != "\n" and unicodedata.category(c) in HIDDEN else c for c in text)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most} more characters left out]"
