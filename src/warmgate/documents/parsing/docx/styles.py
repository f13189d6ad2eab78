"""What a paragraph or a run is, by its own properties and by the styles that it inherits from."""

import re
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.names import W, child, is_on, value
from warmgate.documents.parsing.passages import whole_number

_HEADING_NAME = re.compile(r"(?:heading|标题) ?([1-9])")
_CODE_NAME = re.compile(r"\bcode\b|preformatted|代码")
_BODY_OUTLINE_LEVEL = 9
_LONGEST_ANCESTRY = 20
_FACE_PROPERTIES = tuple(W + name for name in ("rStyle", "rFonts", "vanish", "vertAlign"))


class Look(NamedTuple):
    level: int = 0  # of a heading
    is_title: bool = False
    is_code: bool = False
    list_id: str | None = None
    list_level: int = 0


class Face(NamedTuple):
    is_hidden: bool = False
    is_raised: bool = False
    font: str = ""


_PLAIN = Face()


class Styles:
    def __init__(self, parts: Iterable[Element]) -> None:
        self._styles = {each.get(W + "styleId"): each for part in parts for each in part.iter(W + "style")}
        self._looks: dict[str, Look] = {}
        self._faces: dict[str, Face] = {}

    def look_of(self, properties: Element | None) -> Look:
        return _changed(self._named(value(properties, "pStyle"), _LONGEST_ANCESTRY), properties)

    def face_of(self, properties: Element) -> Face:
        face = _PLAIN
        for each in properties.iterchildren(*_FACE_PROPERTIES):
            if each.tag == W + "rStyle":  # it comes first
                face = self._named_face(value(each), _LONGEST_ANCESTRY)
            else:
                face = _changed_face(face, each)
        return face

    def _named_face(self, style_id: str | None, ancestors_left: int) -> Face:
        if style_id is None or not ancestors_left or (style := self._styles.get(style_id)) is None:
            return _PLAIN
        if style_id not in self._faces:
            face = self._named_face(value(style, "basedOn"), ancestors_left - 1)
            self._faces[style_id] = reduce(_changed_face, style.iterfind(f"{W}rPr/*"), face)
        return self._faces[style_id]

    def _named(self, style_id: str | None, ancestors_left: int) -> Look:
        if style_id is None or not ancestors_left:
            return Look()
        if style_id not in self._looks:
            style = self._styles.get(style_id)
            look = self._named(value(style, "basedOn"), ancestors_left - 1)
            name = (value(style, "name") or style_id).lower()
            if heading := _HEADING_NAME.fullmatch(name):
                look = look._replace(level=int(heading[1]))
            look = look._replace(
                level=1 if name == "title" else look.level,
                is_title=name == "title",
                is_code=look.is_code or bool(_CODE_NAME.search(name)),
            )
            self._looks[style_id] = _changed(look, child(style, "pPr"))
        return self._looks[style_id]


def _changed(look: Look, properties: Element | None) -> Look:
    if (outline := value(properties, "outlineLvl")) is not None:
        depth = whole_number(outline, _BODY_OUTLINE_LEVEL)
        look = look._replace(level=depth + 1 if depth < _BODY_OUTLINE_LEVEL else 0)
    if (numbering := child(properties, "numPr")) is not None:
        look = look._replace(
            list_id=value(numbering, "numId") or look.list_id,
            list_level=whole_number(value(numbering, "ilvl"), look.list_level),
        )
    return look


def _changed_face(face: Face, setting: Element) -> Face:
    if setting.tag == W + "rFonts":
        return Face(face.is_hidden, face.is_raised, setting.get(W + "ascii", face.font))
    if setting.tag == W + "vanish":
        return face._replace(is_hidden=is_on(setting))
    if setting.tag == W + "vertAlign":
        return face._replace(is_raised=value(setting) == "superscript")
    return face
