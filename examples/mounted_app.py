"""Serve the gateway under /llm in your own ASGI application.

    .venv/bin/uvicorn --app-dir examples mounted_app:app

Clients then use http://127.0.0.1:8000/llm/v1. Set WARMGATE_CONFIG to give the gateway a configuration.
"""

import os

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

import warmgate


async def front_page(request):
    return PlainTextResponse("Your own pages go here.")


gateway = warmgate.create_app(os.environ.get("WARMGATE_CONFIG"))
site = Starlette(routes=[Route("/", front_page), Mount("/llm", gateway)])


async def app(scope, receive, send):
    # Starlette tells no mounted application of a shutdown, and the gateway has writes to finish then.
    await (gateway if scope["type"] == "lifespan" else site)(scope, receive, send)
