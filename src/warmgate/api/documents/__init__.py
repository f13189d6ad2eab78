"""OpenAI's Files and Vector Stores APIs."""

from starlette.routing import Route

from warmgate.api.documents.calls import Endpoints, route
from warmgate.api.documents.files import file_endpoints
from warmgate.api.documents.search import search_endpoints
from warmgate.api.documents.store_files import store_file_endpoints
from warmgate.api.documents.stores import store_endpoints
from warmgate.documents.library import Library


def document_routes(library: Library) -> list[Route]:
    endpoints: Endpoints = file_endpoints() | store_endpoints() | store_file_endpoints() | search_endpoints()
    return [route(library, path, by_method) for path, by_method in endpoints.items()]
