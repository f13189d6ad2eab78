"""Get an answer that fits a schema, even from a model that ignores schemas."""

import os
import sys

from openai import OpenAI
from pydantic import BaseModel

URL = os.environ.get("WARMGATE_URL", "http://127.0.0.1:4141")
KEY = os.environ.get("WARMGATE_KEY", "unused")


class Person(BaseModel):
    name: str
    age: int


client = OpenAI(base_url=f"{URL}/v1", api_key=KEY)
model = sys.argv[1] if len(sys.argv) > 1 else client.models.list().data[0].id

reply = client.chat.completions.with_raw_response.parse(
    model=model,
    messages=[{"role": "user", "content": "Mei is 31 years old. Give her name and age as JSON."}],
    response_format=Person,
)
print(repr(reply.parse().choices[0].message.parsed))
print("Attempts:", reply.headers["x-warmgate-json-attempts"])
