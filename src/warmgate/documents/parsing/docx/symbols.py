"""Fonts that draw their signs at the codes of other characters."""

from types import MappingProxyType

SYMBOL_FONTS = MappingProxyType(
    {
        "Symbol": str.maketrans(
            "abgdezhqiklmnxoprstufcywGDQLXPSFYW£³´¸¹»¥®Ö", "αβγδεζηθικλμνξοπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥×÷≠≈∞→√"
        ),
        "Wingdings": str.maketrans("þý¨oüûàè", "☑☒☐☐✓✗→→"),
        "Wingdings 2": str.maketrans("RT£PO", "☑☒☐✓✗"),
    }
)
_PRIVATE = 0xF000  # Word writes a code either as it is, or with this added
_CODES = 256


def symbol_at(font: str, code: str) -> str:
    try:
        number = int(code, 16)
        return _drawn(font, chr(number - _PRIVATE if number >= _PRIVATE else number))
    except (ValueError, OverflowError):
        return ""


def as_drawn(font: str, text: str) -> str:
    """In the Symbol font, `5 mg` may show as 5 μg."""
    return "".join(
        _drawn(font, chr(ord(each) % _CODES))
        if not each.isspace() and ord(each) // _CODES * _CODES in (0, _PRIVATE)
        else each
        for each in text
    )


def _drawn(font: str, sign: str) -> str:
    signs = SYMBOL_FONTS.get(font, {})
    if "dings" in font.lower() and ord(sign) not in signs:
        return "•"
    return sign.translate(signs) if sign.isprintable() else ""
