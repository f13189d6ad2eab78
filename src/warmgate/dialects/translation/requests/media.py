"""Images and files, to and from the `data:` URLs that OpenAI's APIs hold them in."""

import base64

from warmgate.dialects.translation.blocks import File, Image
from warmgate.dialects.translation.requests.reading import invalid

PDF = "application/pdf"
_BASE64 = ";base64,"
_LONGEST_HEAD = 256
_TEXT_TYPES = ("text/", "application/json", "application/xml")


def image_at(url: str, detail: str | None, where: str) -> Image:
    detail = None if detail == "auto" else detail
    if not url.startswith("data:"):
        return Image(url=url, detail=detail)
    media_type, data = _split(url, where)
    return Image(data=data, media_type=media_type, detail=detail)


def file_of(content: str, name: str | None, where: str) -> File:
    """`content` is a `data:` URL or bare base64. A file of text becomes text, which every model reads."""
    if content.startswith("data:"):
        media_type, data = _split(content, where)
    else:
        is_pdf = content.startswith("JVBERi") or (name or "").lower().endswith(".pdf")
        media_type, data = PDF if is_pdf else "application/octet-stream", content
    if not media_type.startswith(_TEXT_TYPES):
        return File(data=data, media_type=media_type, name=name)
    try:
        return File(text=base64.b64decode(data).decode(), media_type=media_type, name=name)
    except ValueError:
        raise invalid(where, "the file is not UTF-8 text in base64") from None


def url_of(block: Image | File) -> str:
    return block.url if block.url is not None else f"data:{block.media_type}{_BASE64}{block.data}"


def inline_file(file: File) -> dict[str, str]:
    """OpenAI demands a name, and takes the file's type from its ending."""
    name = file.name or "document"
    if file.media_type == PDF and not name.lower().endswith(".pdf"):
        name += ".pdf"
    return {"filename": name, "file_data": url_of(file)}


def _split(url: str, where: str) -> tuple[str, str]:
    end = url.find(_BASE64, 0, _LONGEST_HEAD)
    if end < 0:
        raise invalid(where, "a `data:` URL must hold base64")
    media_type = url[len("data:") : end].partition(";")[0].lower()
    return "image/jpeg" if media_type == "image/jpg" else media_type, url[end + len(_BASE64) :]
