"""Writes Word's equations in the manner of TeX."""

from collections import defaultdict

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.names import M, W

# The fields are the names of an element's children.
_TEMPLATES = {
    "f": "\\frac{{{num}}}{{{den}}}",
    "sSup": "{e}^{{{sup}}}",
    "sSub": "{e}_{{{sub}}}",
    "sSubSup": "{e}_{{{sub}}}^{{{sup}}}",
    "sPre": "{{}}_{{{sub}}}^{{{sup}}}{e}",
    "limLow": "{e}_{{{lim}}}",
    "limUpp": "{e}^{{{lim}}}",
    "func": "{fName} {e}",
    "bar": "\\overline{{{e}}}",
}
_SEPARATORS = {"mr": " & ", "m": " \\\\ ", "eqArr": " \\\\ ", "oMathPara": " \\\\ "}


def formula_in(element: Element) -> str:
    if element.tag in (W + "del", W + "moveFrom"):
        return ""
    name = element.tag.removeprefix(M)
    if name == "t":
        return element.text or ""
    parts = [(each.tag.removeprefix(M), formula_in(each)) for each in element if not each.tag.endswith("Pr")]
    named, texts = defaultdict(str, parts), [text for _, text in parts]

    def sign(setting: str, default: str) -> str:
        found = element.find(f"{M}{name}Pr/{M}{setting}")
        return default if found is None else found.get(M + "val", default)

    match name:
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|")[:1].join(texts) + sign("endChr", ")")
        case "nary":
            limits = _wrapped("_{", named["sub"], "}") + _wrapped("^{", named["sup"], "}")
            return f"{sign('chr', '∫')}{limits} {named['e']}"
        case "rad":
            return f"\\sqrt{_wrapped('[', named['deg'], ']')}{{{named['e']}}}"
        case "acc":
            return named["e"] + sign("chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
    if name in _TEMPLATES:
        return _TEMPLATES[name].format_map(named)
    return _SEPARATORS.get(name, "").join(texts)


def _wrapped(opening: str, text: str, closing: str) -> str:
    return opening + text + closing if text else ""
