"""A sentence-transformers folder with random weights, and the same model in plain floating point."""

import json
import math
import string

from tests.support.needs import need_semantic_extra

need_semantic_extra()

import numpy as np  # noqa: E402

WIDTH, INNER, HEADS, LAYERS, POSITIONS, MAX_TOKENS = 32, 48, 4, 2, 24, 16
WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *string.ascii_lowercase]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 2]},
    "model": {
        "type": "WordLevel",
        "vocab": {word: at for at, word in enumerate(WORDS)},
        "unk_token": "[UNK]",
    },
}
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(WORDS),
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "max_position_embeddings": POSITIONS,
    "pad_token_id": 1,
}
MODULES = [
    {"path": "", "type": "sentence_transformers.models.Transformer"},
    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
]


def random_weights(seed=0):
    random = np.random.default_rng(seed)
    tables = {"word": len(WORDS), "position": POSITIONS, "token_type": 2}
    weights = {
        f"embeddings.{n}_embeddings.weight": random.normal(size=(rows, WIDTH)) for n, rows in tables.items()
    }
    shapes = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{part}"] = (WIDTH, WIDTH)
        shapes[f"{layer}.intermediate.dense"] = (INNER, WIDTH)
        shapes[f"{layer}.output.dense"] = (WIDTH, INNER)
        shapes[f"{layer}.attention.output.LayerNorm"] = shapes[f"{layer}.output.LayerNorm"] = (WIDTH,)
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal("LayerNorm" in name, 0.15, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.15, shape[0])
    return weights


def safetensors(weights, dtype="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        stored = values.astype({"F16": "<f2", "F64": "<f8"}.get(dtype, "<f4"))
        raw = ((stored.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else stored).tobytes()
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data + raw)]}
        data += raw
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def write_model(folder, changes=None):
    """`changes` maps a file's name to its bytes, its JSON, or None to leave it out."""
    files = {
        "config.json": CONFIG,
        "tokenizer.json": TOKENIZER,
        "modules.json": MODULES,
        "sentence_bert_config.json": {"max_seq_length": MAX_TOKENS},
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False},
        "model.safetensors": safetensors(random_weights()),
    }
    for name, content in (files | (changes or {})).items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
    return folder


def exact_vector(text, pooling="mean", first_position=0, seed=0):
    weights = random_weights(seed)

    def linear(name, states):
        return states @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, states):
        scaled = (states - states.mean(1, keepdims=True)) / states.std(1, keepdims=True)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = [0, *map(WORDS.index, text.split()), 2]
    rows = {"word": ids, "position": np.arange(len(ids)) + first_position, "token_type": 0}
    states = norm(
        "embeddings", sum(weights[f"embeddings.{n}_embeddings.weight"][at] for n, at in rows.items())
    )
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        query, key, value = (
            linear(f"{layer}.attention.self.{part}", states).reshape(len(ids), HEADS, -1)
            for part in ("query", "key", "value")
        )
        scores = np.exp(np.einsum("qhd,khd->hqk", query, key) / math.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hqk,khd->qhd", scores / scores.sum(2, keepdims=True), value).reshape(-1, WIDTH)
        states = norm(f"{layer}.attention.output", states + linear(f"{layer}.attention.output.dense", mixed))
        wide = linear(f"{layer}.intermediate.dense", states)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        states = norm(f"{layer}.output", states + linear(f"{layer}.output.dense", wide))
    pooled = states[0] if pooling == "cls" else states.mean(0)
    return pooled / np.linalg.norm(pooled)
