"""Writes the operations out as OpenAPI 3.1."""

import re
from importlib.metadata import version
from typing import Any

import msgspec

from warmgate.api.openapi.operations import OPERATIONS, Operation
from warmgate.api.openapi.shapes import ERROR, Json


def openapi_document() -> Json:
    paths: dict[str, Json] = {}
    for operation in OPERATIONS:
        for method in operation.methods.lower().split():
            paths.setdefault(f"/admin/{operation.path}", {})[method] = _describe(operation, method)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Warmgate's admin routes", "version": version("warmgate")},
        "security": [{"adminKey": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"adminKey": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": "The request was refused.", **_content(ERROR)}},
        },
    }


def _describe(operation: Operation, method: str) -> Json:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    words = re.findall(r"\w+", operation.path)
    described: Json = {
        "operationId": "_".join([method, *words]),
        "tags": words[:1],
        "summary": operation.summary,
    }
    if operation.needs is not None:
        described["description"] = f"Served while `{operation.needs}` is on."
    if operation.request is not None and method == "post":
        described["requestBody"] = {"required": True, **_content(operation.request)}
    elif operation.request is not None:
        query = _schema(operation.request)
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in query["required"],
                "schema": _in_a_query(schema),
            }
            for name, schema in query["properties"].items()
        ]
    responses = {
        "200": {"description": "Done.", **_content(operation.reply)},
        "default": {"$ref": "#/components/responses/Error"},
    }
    return described | {"parameters": parameters, "responses": responses}


def _in_a_query(schema: Json) -> Json:
    """A query can spell neither a list of objects nor a null."""
    if "anyOf" not in schema:
        return schema
    choices: list[Json] = schema["anyOf"]
    return next(each for each in choices if each.get("type") not in ("array", "null"))


def _content(kind: Any) -> Json:
    return {"content": {"application/json": {"schema": _schema(kind)}}}


def _any_value(kind: type) -> Json:
    """For `object`. msgspec refuses an empty schema."""
    return {"description": "Any JSON value."}


def _schema(kind: Any) -> Json:
    (root,), named = msgspec.json.schema_components([kind], schema_hook=_any_value, ref_template="{name}")

    def spelled_out(node: Any) -> Any:
        """The names of private types mean nothing to a reader, and Python's end of a pattern is its own."""
        if isinstance(node, list):
            return [spelled_out(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return spelled_out({key: value for key, value in named[node["$ref"]].items() if key != "title"})
        if isinstance(node.get("pattern"), str):
            node = node | {"pattern": node["pattern"].replace(r"\Z", "$")}
        return {key: spelled_out(value) for key, value in node.items()}

    schema: Json = spelled_out(root)
    return schema
