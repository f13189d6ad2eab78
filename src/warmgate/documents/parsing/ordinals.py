"""The ways in which lists count. A number that a way cannot show comes out in digits."""

_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


def letters(number: int) -> str:
    """After z comes aa, then bb, as in Word."""
    rounds, place = divmod(number - 1, 26)
    return chr(ord("a") + place) * (rounds + 1) if 0 < number <= 780 else str(number)


def roman(number: int) -> str:
    if not 0 < number < 4000:
        return str(number)
    text = ""
    for value, sign in _ROMAN:
        count, number = divmod(number, value)
        text += sign * count
    return text


def chinese(number: int) -> str:
    if not 0 < number < 10000:
        return str(number)
    places = zip(f"{number:04}", ("千", "百", "十", ""), strict=True)
    text = "".join(
        "零一二三四五六七八九"[int(digit)] + (unit if digit != "0" else "") for digit, unit in places
    )
    text = text.strip("零").replace("零零", "零")
    return text[1:] if text.startswith("一十") else text


def one_of(signs: str, number: int) -> str:
    return signs[number - 1] if 0 < number <= len(signs) else str(number)
