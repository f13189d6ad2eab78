"""Reading, converting and running a model's folder."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engines.embedding.tiny_bert import (
    CONFIG,
    MAX_TOKENS,
    MODULES,
    POSITIONS,
    TOKENIZER,
    WIDTH,
    exact_vector,
    np,
    random_weights,
    safetensors,
    write_model,
)
from warmgate.core.errors import SetupError
from warmgate.engines.embedder import Encoder
from warmgate.engines.embedding.converted import converted_graph
from warmgate.engines.embedding.network import Network, sums_signed_bytes_exactly

TEXTS = ["a b c", "z", "c b a", "q u i t e l o n g", "x y z"]
WEIGHTS = random_weights()
BIAS = "encoder.layer.1.output.dense.bias"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def conversions(cache):
    return sorted(path for path in cache.iterdir() if path.is_dir())


@pytest.mark.parametrize(
    ("changes", "variant"),
    [
        ({}, {}),
        ({"model.safetensors": safetensors(WEIGHTS, "F16")}, {}),
        ({"model.safetensors": safetensors(WEIGHTS, "BF16")}, {}),
        ({"model.safetensors": safetensors({f"bert.{name}": each for name, each in WEIGHTS.items()})}, {}),
        ({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}, {"pooling": "cls"}),
        ({"1_Pooling/config.json": {"pooling_mode": "cls"}}, {"pooling": "cls"}),
        ({"config.json": CONFIG | {"model_type": "xlm-roberta"}}, {"first_position": 2}),
    ],
)
def test_vectors_match_floating_point(folder, changes, variant):
    vectors = Encoder(write_model(folder, changes)).encode(TEXTS)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-6)
    assert (
        min(vector @ exact_vector(text, **variant) for text, vector in zip(TEXTS, vectors, strict=True))
        > 0.999
    )


def test_a_vector_does_not_depend_on_its_batch(folder):
    encoder = Encoder(write_model(folder))
    assert np.array_equal(encoder.encode(TEXTS * 20), [encoder.encode([text])[0] for text in TEXTS * 20])
    assert encoder.encode([]).shape == (0, WIDTH)


def test_weights_for_older_processors_give_the_same_states(folder):
    source, ids = write_model(folder) / "model.safetensors", [0, 5, 9, 2]
    chosen, unsigned = (
        Network(converted_graph(source, signed=signed), ids).run(np.array([ids]))
        for signed in (sums_signed_bytes_exactly(), False)
    )
    assert np.allclose(chosen, unsigned, atol=1e-5)


def test_a_long_text_is_cut_only_on_request(folder):
    encoder = Encoder(write_model(folder))
    fitting = "a " * (MAX_TOKENS - 2)
    with pytest.raises(ValueError, match=f"Text 1 has {MAX_TOKENS + 1} tokens"):
        encoder.encode([fitting, fitting + "b"])
    assert np.array_equal(encoder.encode([fitting + "b"], truncate=True), encoder.encode([fitting]))


@pytest.mark.parametrize(
    ("changes", "limit"),
    [
        ({"tokenizer_config.json": {"model_max_length": 9}}, 9),
        ({"tokenizer_config.json": {"model_max_length": 10**30}}, POSITIONS),
        ({"config.json": CONFIG | {"model_type": "xlm-roberta"}}, POSITIONS - 2),
    ],
)
def test_the_limit_of_a_model_that_states_none(folder, changes, limit):
    encoder = Encoder(write_model(folder, changes | {"sentence_bert_config.json": None}))
    assert encoder.max_tokens == limit
    assert encoder.encode(["a " * 99], truncate=True).shape == (1, WIDTH)


def test_a_model_may_ask_for_lower_case(folder):
    encoder = Encoder(write_model(folder, {"sentence_bert_config.json": {"do_lower_case": True}}))
    assert encoder.tokenize("A B") == encoder.tokenize("a b")


def test_an_onnx_file_runs_as_it_is(folder, tmp_path, cache):
    expected = Encoder(write_model(folder)).encode(TEXTS)
    changes = {"model.safetensors": None, "modules.json": None, "config.json": {"model_type": "other"}}
    exported = write_model(tmp_path / "exported", changes)
    shutil.move(*conversions(cache), exported / "onnx")
    assert np.array_equal(Encoder(exported).encode(TEXTS), expected)
    assert conversions(cache) == []


def test_a_model_is_converted_once_and_outside_its_folder(folder, cache):
    files = sorted(write_model(folder).rglob("*"))
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(lambda _: Encoder(folder).encode(TEXTS), range(4)))
    (converted,) = conversions(cache)
    os.utime(converted / "weights.bin", (0, 0))
    assert all(np.array_equal(each, Encoder(folder).encode(TEXTS)) for each in vectors)
    assert (converted / "weights.bin").stat().st_mtime == 0
    assert sorted(folder.rglob("*")) == files


def test_new_weights_are_converted_anew(folder):
    Encoder(write_model(folder))
    write_model(folder, {"model.safetensors": safetensors(random_weights(seed=1))})
    os.utime(folder / "model.safetensors", (1, 1))
    assert Encoder(folder).encode(["a b"])[0] @ exact_vector("a b", seed=1) > 0.999


def test_what_a_killed_conversion_or_a_cleaner_left_is_replaced(folder, cache):
    expected = Encoder(write_model(folder)).encode(TEXTS)
    (converted,) = conversions(cache)
    (cache / "draft").mkdir()
    (converted / "model.onnx").rename(cache / "draft" / "weights.bin")
    assert np.array_equal(Encoder(folder).encode(TEXTS), expected)
    assert conversions(cache) == [converted]


def test_a_cache_that_cannot_be_written_is_named(folder, cache):
    cache.parent.mkdir(parents=True)
    cache.touch()
    with pytest.raises(SetupError, match=f"into {cache}"):
        Encoder(write_model(folder))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", None, "no model.safetensors or model.onnx"),
        ("model.safetensors", b"", "not a safetensors file"),
        ("model.safetensors", b"not weights at all", "not a safetensors file"),
        ("model.safetensors", safetensors(WEIGHTS)[:-1], "is cut short"),
        ("model.safetensors", safetensors(WEIGHTS, "F64"), "is F64"),
        ("model.safetensors", safetensors(WEIGHTS | {BIAS: np.full(WIDTH, np.nan)}), "not finite"),
        ("modules.json", None, "no modules.json"),
        ("modules.json", [*MODULES, {"type": "sentence_transformers.models.Dense"}], "a Dense module"),
        ("1_Pooling/config.json", None, "no 1_Pooling/config.json"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pooling_mode_max_tokens"),
        ("sentence_bert_config.json", {"max_seq_length": 1}, "only 1 tokens"),
        ("tokenizer.json", {}, "Cannot read .*tokenizer.json"),
        (
            "tokenizer.json",
            TOKENIZER
            | {"model": TOKENIZER["model"] | {"vocab": {"[UNK]": 0} | {str(n): n for n in range(1, 99)}}},
            "out of data bounds",
        ),
        ("config.json", b"{", "Cannot read .*config.json"),
        ("config.json", CONFIG | {"model_type": "mpnet"}, "model.onnx, which a `mpnet` model needs"),
        ("config.json", CONFIG | {"hidden_act": "silu"}, "hidden_act"),
        ("config.json", CONFIG | {"position_embedding_type": "rotary"}, "position_embedding_type"),
        ("config.json", CONFIG | {"is_decoder": True}, "decoder"),
        ("config.json", CONFIG | {"num_attention_heads": 5}, "not a multiple"),
        ("config.json", CONFIG | {"num_hidden_layers": 10**9}, "layer.2.* is missing"),
        ("config.json", CONFIG | {"vocab_size": 10**12}, "config.json calls for"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_folder_names_the_cause(folder, cache, file, content, cause):
    with pytest.raises(SetupError, match=cause):
        Encoder(write_model(folder, {file: content}))
    assert not (cache / "draft").exists()


def test_a_damaged_onnx_file_is_named(folder):
    with pytest.raises(SetupError, match=r"Cannot run .*model\.onnx"):
        Encoder(write_model(folder, {"model.safetensors": None, "model.onnx": b"no graph"}))
