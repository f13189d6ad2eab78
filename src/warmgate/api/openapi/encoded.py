"""The document as `/admin/openapi.json` sends it. Its parts are imported when it is first asked for."""

import msgspec


def encoded_document() -> bytes:
    from warmgate.api.openapi.document import openapi_document

    return msgspec.json.encode(openapi_document())
