"""Reads the text in a picture, with the `ocr` extra and the models that its wheel carries."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

MISSING_OCR = "Install the `ocr` extra to read scans: pip install 'warmgate[ocr]'"

_MODELS = ("Det", "Cls", "Rec")


class Found(NamedTuple):
    text: str
    corners: list[list[float]]  # in pixels, clockwise from the top left


def has_ocr() -> bool:
    return find_spec("onnxruntime") is not None and len(_model_paths()) == len(_MODELS)


def read_picture(pixels: Any) -> list[Found]:
    """`pixels` is an array of rows of BGR."""
    result = _engine()(pixels)
    if getattr(result, "txts", None) is None or getattr(result, "boxes", None) is None:
        return []
    found = zip(result.txts, result.boxes.tolist(), strict=True)
    return [Found(" ".join(text.split()), corners) for text, corners in found if text.strip()]


def _model_paths() -> dict[str, str]:
    if (package := find_spec("rapidocr")) is None or package.origin is None:
        return {}
    files = sorted(Path(package.origin).with_name("models").glob("*.onnx"))
    return {
        f"{name}.model_path": str(file)
        for name in _MODELS
        for file in files
        if f"_{name.lower()}" in file.name
    }


@cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    # Told where its models are, it downloads none.
    return RapidOCR(
        params={
            **_model_paths(),
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
