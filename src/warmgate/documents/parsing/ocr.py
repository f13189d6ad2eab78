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
    score: float  # from 0 to 1


def has_ocr() -> bool:
    return find_spec("onnxruntime") is not None and len(_model_paths()) == len(_MODELS)


def read_picture(pixels: Any) -> list[Found]:
    """`pixels` is an array of rows of BGR."""
    result = _engine()(pixels)
    if getattr(result, "txts", None) is None or getattr(result, "boxes", None) is None:
        return []
    found = zip(result.txts, result.boxes.tolist(), result.scores, strict=True)
    return [Found(" ".join(text.split()), corners, score) for text, corners, score in found]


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
            "Rec.rec_batch_num": 1,  # on one core, padding lines to a batch only costs time
            "Global.use_cls": False,  # it rights lines, but not their order: the caller turns the page
            "Global.text_score": 0.0,
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
