"""Schemas that the operator keeps in a folder, and that others refer to by name."""

from pathlib import Path
from urllib.parse import quote, unquote

from warmgate.core.text_files import decode_text
from warmgate.structured.schemas.faults import SchemaError, pointer_to
from warmgate.structured.schemas.outline import address_of, places_in
from warmgate.structured.schemas.reading import MAX_SCHEMA_BYTES, Node, read_tree

MAX_NAMES = 256


class Library:
    """A name is looked up among the folder's files, and never made into a path. It blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def files(self) -> dict[str, Path]:
        try:
            paths = sorted(self._folder.iterdir())
        except OSError as error:
            raise SchemaError("", f"the folder of named schemas cannot be read: {error.strerror}") from None
        return {path.stem.casefold(): path for path in paths if path.suffix.lower() == ".json"}


def with_names_filled_in(root: Node, library: Library) -> Node | None:
    """One schema that needs no other, as providers want it. None if it names none. It may change `root`."""
    if all(str(place.node.get("$ref", "#")).startswith("#") for place in places_in(root)):
        return None
    return _Filling(library.files()).fill(root)


class _Filling:
    def __init__(self, files: dict[str, Path]) -> None:
        self._files = files
        self._homes: dict[str, str] = {}  # the pointer to each name's schema
        self._added: Node = {}
        self._waiting: list[tuple[Node | bool, str]] = []
        self._taken: set[str] = set()
        self._size = 0

    def fill(self, root: Node) -> Node | None:
        name = self._name_in(root.get("$ref"))
        is_alone = root.keys() == {"$ref"} and name is not None and "#" not in root["$ref"]
        if name is not None and is_alone and isinstance(whole := self._read(name, ""), dict):
            root, self._homes[name] = whole, "#"
        if not isinstance(own := root.get("$defs", {}), dict):
            return None
        self._taken.update(own)
        self._waiting.append((root, "#"))
        while self._waiting:
            self._redirect(*self._waiting.pop())
        if self._added:
            root["$defs"] = own | self._added
        return root if self._homes else None

    def _redirect(self, tree: Node | bool, home: str) -> None:
        places = places_in(tree)
        embedded = {self._name_in(address_of(each.node).rpartition("/")[2]) for each in places[1:]}
        for node, path, is_embedded in places:
            if is_embedded or not isinstance(reference := node.get("$ref"), str):
                continue
            fragment, start = reference.partition("#")[2], home
            if not reference.startswith("#"):
                if (name := self._name_in(reference)) is None or name in embedded:
                    continue
                start = self._home_of(name, pointer_to((*path, "$ref")) if home == "#" else "")
            node["$ref"] = start + fragment if fragment[:1] in ("", "/") else f"#{fragment}"

    def _name_in(self, reference: object) -> str | None:
        if not isinstance(reference, str):
            return None
        name = unquote(reference.partition("#")[0]).casefold().removeprefix("./").removesuffix(".json")
        return name if name in self._files else None

    def _home_of(self, name: str, pointer: str) -> str:
        if name not in self._homes:
            key, tree = name, self._read(name, pointer)
            while key in self._taken:
                key += "_"
            self._taken.add(key)
            if isinstance(tree, dict):
                tree = {word: value for word, value in tree.items() if word not in ("$id", "id", "$schema")}
            self._added[key], self._homes[name] = tree, "#/$defs" + quote(pointer_to([key]))
            self._waiting.append((tree, self._homes[name]))
        return self._homes[name]

    def _read(self, name: str, pointer: str) -> Node | bool:
        try:
            with self._files[name].open("rb") as file:
                data = file.read(MAX_SCHEMA_BYTES + 1)
            self._size += len(data)
            if self._size > MAX_SCHEMA_BYTES or len(self._homes) >= MAX_NAMES:
                raise ValueError(f"with it, the schema is too large, or names over {MAX_NAMES} others")
            return read_tree(decode_text(data).encode())
        except OSError as error:
            cause = error.strerror
        except SchemaError as error:
            cause = error.message
        except ValueError as error:
            cause = str(error)
        raise SchemaError(pointer, f"the named schema `{name}` cannot be used: {cause}")
