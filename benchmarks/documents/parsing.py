"""Reads sample files, looks for the phrases in their expected.json, and times the reading."""

import argparse
import json
import re
import sys
import time
import unicodedata
from pathlib import Path

from warmgate.documents.parsing import has_ocr, parse
from warmgate.documents.parsing.pdf import read_pdf
from warmgate.documents.structure import Document, DocumentError

_LINK_TARGET = re.compile(r"\[([^\]]*)\]\([^)]*\)")


def normalized(text: str) -> str:
    """The comparison that the samples' labels were made for."""
    text = re.sub(r"[*_#\\]", "", unicodedata.normalize("NFKC", text)).replace("|", " ")
    return re.sub(r" ?([\u3000-\u9fff]) ?", r"\1", re.sub(r"\s+", " ", text))


def faults_in(document: Document, expected: dict) -> list[str]:
    text = normalized(_LINK_TARGET.sub(r"\1", document.text))
    missing = [f"missing: {each}" for each in expected["must_contain"] if normalized(each) not in text]
    return missing + [
        f"present: {each}" for each in expected.get("must_not_contain", []) if normalized(each) in text
    ]


def refusal_of(path: Path) -> str:
    try:
        parse(path.read_bytes(), path.name)
    except DocumentError as error:
        return error.message
    return ""


def timed(path: Path, password: str | None, runs: int) -> tuple[Document, float]:
    """The median CPU time."""
    data, times = path.read_bytes(), []
    for _ in range(runs):
        start = time.process_time()
        document = read_pdf(data, password) if password else parse(data, path.name)
        times.append(time.process_time() - start)
    return document, sorted(times)[runs // 2]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds expected.json, or samples/expected.json")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    folder = options.folder / "samples" if (options.folder / "samples").is_dir() else options.folder
    phrases = right = failures = pages = 0
    pdf_seconds = 0.0
    print(f"{'file':36}{'phrases':>8}{'characters':>12}{'ms':>9}{'pages/s':>9}")
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        path, is_scan, password = folder / name, expected.get("needs_ocr"), expected.get("password")
        if password or (is_scan and not has_ocr()):
            refusal = refusal_of(path)
            failures += ("password" if password else "ocr") not in refusal
            print(f"{name:36}refused: {refusal or 'NO'}")
            if not password:
                continue
        count = len(expected["must_contain"]) + len(expected.get("must_not_contain", []))
        phrases += count
        try:
            document, seconds = timed(path, password, 1 if is_scan else options.runs)
        except DocumentError as error:
            print(f"{name:36}FAILED: {error.message}")
            continue
        faults = faults_in(document, expected)
        right += count - len(faults)
        rate = f"{len(document.page_starts) / seconds:.1f}" if path.suffix == ".pdf" else ""
        score = f"{count - len(faults)}/{count}"
        print(f"{name:36}{score:>8}{len(document.text):>12,}{seconds * 1000:>9.1f}{rate:>9}")
        for note in (*faults, *document.warnings):
            print(f"    {note}")
        if rate and not is_scan:
            pages, pdf_seconds = pages + len(document.page_starts), pdf_seconds + seconds
    print(f"\nPhrases right: {right} of {phrases}")
    if pages:
        print(f"Text PDFs: {pages / pdf_seconds:.0f} pages/s over {pages} pages")
    return int(failures > 0 or right < phrases)


if __name__ == "__main__":
    sys.exit(main())
