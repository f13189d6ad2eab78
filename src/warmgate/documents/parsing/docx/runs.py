"""The text within a paragraph, with tracked changes accepted."""

from collections.abc import Iterable

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.forms import choice_in
from warmgate.documents.parsing.docx.formulas import formula_in
from warmgate.documents.parsing.docx.names import M, W, child
from warmgate.documents.parsing.docx.styles import Styles
from warmgate.documents.parsing.docx.symbols import SYMBOL_FONTS, as_drawn, symbol_at
from warmgate.documents.parsing.passages import raised

_TEXT, _RUN, _RUN_PROPERTIES, _FIELD_MARK = W + "t", W + "r", W + "rPr", W + "fldChar"
_UNREAD = frozenset(W + name for name in ("pPr", "rPr", "sdtPr", "del", "moveFrom", "rt", "instrText"))
_CHARACTERS = {
    W + "tab": "\t",
    W + "ptab": "\t",
    W + "br": "\n",
    W + "cr": "\n",
    W + "noBreakHyphen": "-",
}
_REFERENCES = {W + "footnoteReference": W + "footnote", W + "endnoteReference": W + "endnote"}


class RunReader:
    def __init__(self, note_parts: Iterable[Element], styles: Styles) -> None:
        self._styles = styles
        self._notes = {(note.tag, note.get(W + "id")): note for part in note_parts for note in part}
        self._notes_read = 0
        self._fields: list[bool] = []  # for each open one, whether its code is still being spelled out
        self._asides: list[tuple[str, Element]] = []

    def read(self, paragraph: Element) -> tuple[str, list[tuple[str, Element]]]:
        """Its text, then its notes and text boxes, each with a label to put before it."""
        self._fields, self._asides = [], []
        return self._text_in(paragraph), self._asides

    def _text_in(self, elements: Iterable[Element]) -> str:
        parts = []
        for each in elements:
            tag = each.tag
            if tag == _RUN:
                parts.append(self._run(each))
            elif tag == _TEXT:
                if not (self._fields and any(self._fields)):
                    parts.append(each.text or "")
            elif tag not in _UNREAD:
                parts.append(_CHARACTERS.get(tag) or self._special(each))
        return "".join(parts)

    def _run(self, run: Element) -> str:
        if not len(run) or run[0].tag != _RUN_PROPERTIES:
            return self._text_in(run)
        face = self._styles.face_of(run[0])
        if face.is_hidden and child(run, "fldChar") is None:
            return ""
        if face.font in SYMBOL_FONTS:
            text = "".join(self._drawn(each, face.font) for each in run)
        else:
            text = self._text_in(run)
        return raised(text) if face.is_raised else text

    def _drawn(self, element: Element, font: str) -> str:
        text = self._text_in([element])
        return as_drawn(font, text) if element.tag == _TEXT else text

    def _special(self, element: Element) -> str:
        tag = element.tag
        if tag == _FIELD_MARK:
            self._mark_field(element.get(W + "fldCharType"))
            return choice_in(element)
        if tag in _REFERENCES:
            return self._cite(self._notes.pop((_REFERENCES[tag], element.get(W + "id")), None))
        if tag == W + "txbxContent":
            self._asides.append(("", element))
        elif tag in (M + "oMath", M + "oMathPara"):
            return f"${formula}$" if (formula := formula_in(element)) else ""
        elif tag == W + "sym":
            return symbol_at(element.get(W + "font", ""), element.get(W + "char", ""))
        else:
            return self._text_in(element)
        return ""

    def _mark_field(self, kind: str | None) -> None:
        if kind == "begin":
            self._fields.append(True)
        elif self._fields:
            self._fields[-1:] = [False] if kind == "separate" else []

    def _cite(self, note: Element | None) -> str:
        if note is None:
            return ""
        self._notes_read += 1
        mark = f"[^{self._notes_read}]"
        self._asides.append((f"{mark}: ", note))
        return mark
