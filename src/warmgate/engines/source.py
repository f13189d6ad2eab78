"""Telling a hub id from a folder, and a chat model's folder from any other."""

import json
import os
import re
from pathlib import Path
from typing import Any

from warmgate.core.errors import SetupError

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
CHAT_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.*",
    "model*.safetensors",
    "model.safetensors.index.json",
)


def is_hub_id(source: str) -> bool:
    return HUB_ID.fullmatch(source) is not None and not os.path.isdir(source)


def existing_folder(source: str) -> Path:
    folder = Path(os.path.abspath(os.path.expanduser(source)))
    if not os.path.isdir(folder):
        raise SetupError(f"There is no model folder {folder}. Give a folder, or a hub id such as owner/name.")
    return folder


def missing_parts(folder: Path) -> list[str]:
    files = ["config.json", "tokenizer.json", *_weight_files(folder)]
    lacking = [name for name in files if not os.path.isfile(folder / name)]
    return lacking if _has_chat_template(folder) else [*lacking, "chat template"]


def vocabulary_size(folder: Path) -> int:
    """The number of token ids, or 0 where the model does not say."""
    return int(_read_object(folder / "config.json").get("vocab_size", 0))


def _weight_files(folder: Path) -> list[str]:
    shards = _read_object(folder / "model.safetensors.index.json").get("weight_map", {}).values()
    return sorted(set(shards)) or ["model.safetensors"]


def _has_chat_template(folder: Path) -> bool:
    in_a_file = any(folder.glob("chat_template.*"))
    return in_a_file or "chat_template" in _read_object(folder / "tokenizer_config.json")


def _read_object(path: Path) -> dict[str, Any]:
    content = read_json(path, absent={})
    if not isinstance(content, dict):
        raise SetupError(f"{path} does not hold a JSON object.")
    return content


def read_json(path: Path, absent: object) -> object:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return absent
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"Cannot read {path}: {error}") from error
