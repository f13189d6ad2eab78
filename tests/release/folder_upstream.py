"""The upstream that the kept data folders were filled from."""

import re
import zlib

from tests.support import samples
from tests.support.gateway import RunningGateway
from tests.support.upstream import Upstream

# A cache key covers its upstream's URL, so that must be the same in every run. The scripted upstream, whose
# port is not, therefore stands in as the proxy for this name.
ORIGIN = "http://upstream.example"
_ANSWER = "Tea is hot. 茶是热的。"


class FolderUpstream(Upstream):
    def __init__(self):
        super().__init__()
        self.script = self._answer
        self.embedded = []

    def start_gateway(self, settings, folder):
        own = {"listen": "127.0.0.1:0", "data_dir": folder}
        return RunningGateway(settings | own, {"http_proxy": f"http://127.0.0.1:{self.port}"})

    def _answer(self, turn):
        turn.target = turn.target.removeprefix(ORIGIN)
        if turn.target == samples.EMBEDDINGS:
            texts = turn.json["input"]
            self.embedded += texts
            data = [{"index": at, "embedding": _word_counts(text)} for at, text in enumerate(texts)]
            turn.reply({"object": "list", "data": data, "model": "vectors"})
        elif turn.target == samples.CHAT and not turn.json.get("stream"):
            usage = {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}
            turn.reply(samples.completion(f"{_ANSWER} {self.calls}") | {"usage": usage})
        else:
            samples.answer(turn)


def _word_counts(text):
    """To this embedder, a ship is a ferry, and short words mean nothing."""
    vector = [0.01] * 64
    for word in re.findall(r"\w{5,}", text.lower().replace("ship", "ferry")):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector
