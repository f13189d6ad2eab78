"""Upload a file, and have any model answer from it. The gateway needs the `documents` extra."""

import os
import sys

from openai import OpenAI

URL = os.environ.get("WARMGATE_URL", "http://127.0.0.1:4141")
KEY = os.environ.get("WARMGATE_KEY", "unused")
HANDBOOK = b"""\
# Leave

Staff get ten days of paid leave a year.

# Travel

Book trains in second class, and keep the receipts.
"""

client = OpenAI(base_url=f"{URL}/v1", api_key=KEY)
model = sys.argv[1] if len(sys.argv) > 1 else client.models.list().data[0].id

store = client.vector_stores.create(name="example")
file = client.vector_stores.files.upload_and_poll(vector_store_id=store.id, file=("handbook.md", HANDBOOK))
try:
    response = client.responses.create(
        model=model,
        input="How many days of paid leave do staff get?",
        tools=[{"type": "file_search", "vector_store_ids": [store.id]}],
    )
    print(response.output_text)
    for citation in response.output[-1].content[0].annotations:
        print(f"From {citation.filename}: {citation.quote!r}")
finally:
    client.vector_stores.delete(store.id)
    client.files.delete(file.id)
