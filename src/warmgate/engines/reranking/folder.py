"""What a cross-encoder's folder holds. Nothing heavy is imported here."""

import os
from pathlib import Path

from warmgate.engines.embedding.folder import SAFETENSORS, weight_files

SETTINGS_FILES = ("config.json", "tokenizer.json")


def missing_parts(folder: Path) -> list[str]:
    lacking = [name for name in SETTINGS_FILES if not os.path.isfile(folder / name)]
    return lacking if weight_files(folder) else [*lacking, f"model.onnx, or {SAFETENSORS} of BERT or RoBERTa"]
