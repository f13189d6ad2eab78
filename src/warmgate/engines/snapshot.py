"""The process that fetches a model from the hub: `python -m warmgate.engines.snapshot HUB_ID API`."""

import gc
import logging
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError

from warmgate.core.errors import SetupError
from warmgate.engines.kinds import CHAT, KINDS, Kind
from warmgate.engines.parent import Parent


def find_snapshot(hub_id: str, kind: Kind = CHAT) -> Path:
    """The model's folder in the hub's cache. The network is used only if it is absent or incomplete."""
    if folder := _cached(hub_id, kind):
        return folder
    print(f"Downloading {hub_id}. This happens once.", file=sys.stderr)
    for files in kind.downloads:
        path = _download(hub_id, files)
        if not kind.missing_parts(Path(path)):
            break
    return kind.folder(path)


def _cached(hub_id: str, kind: Kind) -> Path | None:
    try:
        folder = Path(
            snapshot_download(hub_id, allow_patterns=list(kind.downloads[0]), local_files_only=True)
        )
    except LocalEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise SetupError(str(error)) from error
    return None if kind.missing_parts(folder) else folder


def _download(hub_id: str, files: tuple[str, ...]) -> str:
    try:
        return snapshot_download(hub_id, allow_patterns=list(files))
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


def main(hub_id: str, kind: Kind) -> None:
    parent = Parent()
    # Most groups of files are absent from most repositories, and that is no news.
    hub_log = logging.getLogger(snapshot_download.__module__)
    hub_log.addFilter(lambda record: not record.getMessage().startswith("No files matched"))
    try:
        parent.succeed(str(find_snapshot(hub_id, kind)))
    except SetupError as error:
        parent.fail(str(error))


if __name__ == "__main__":
    main(sys.argv[1], KINDS[sys.argv[2]])
