"""The process that fetches a model from the hub: `python -m warmgate.engines.snapshot HUB_ID`."""

import gc
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError

from warmgate.core.errors import SetupError
from warmgate.engines.parent import Parent
from warmgate.engines.source import missing_parts, model_folder

# Repositories often hold the same weights again in other formats.
NEEDED_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.*",
    "model*.safetensors",
    "model.safetensors.index.json",
)


def find_snapshot(hub_id: str) -> Path:
    """The model's folder in the hub's cache. The network is used only if it is absent or incomplete."""
    return _cached(hub_id) or model_folder(_download(hub_id))


def _cached(hub_id: str) -> Path | None:
    try:
        folder = Path(snapshot_download(hub_id, allow_patterns=list(NEEDED_FILES), local_files_only=True))
    except LocalEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise SetupError(str(error)) from error
    return None if missing_parts(folder) else folder


def _download(hub_id: str) -> str:
    print(f"Downloading {hub_id}. This happens once.", file=sys.stderr)
    try:
        return snapshot_download(hub_id, allow_patterns=list(NEEDED_FILES))
    except GatedRepoError as error:
        raise SetupError("it is gated. Accept its terms on the hub, and set HF_TOKEN.") from error
    except RepositoryNotFoundError as error:
        raise SetupError(
            "there is no such folder, and the hub has no such model. For a private one, set HF_TOKEN."
        ) from error
    except Exception as error:
        # The hub's client lets the errors of several transports through, and they share no base.
        raise SetupError(f"the download failed ({error.__cause__ or error}).") from error
    finally:
        gc.collect()  # the hub leaves its progress bars open, and the banner would start on their line


def main(hub_id: str) -> None:
    parent = Parent()
    try:
        parent.succeed(str(find_snapshot(hub_id)))
    except SetupError as error:
        parent.fail(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
