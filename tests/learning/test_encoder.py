"""The encoder on a tiny model that is written here: each word's vector is one axis."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from cascadegate.learning.encoder import MAX_TOKENS, SentenceEncoder, fetch

VOCABULARY = {"[CLS]": 0, "[SEP]": 1, "[UNK]": 2, "a": 3, "b": 4}


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Protocol buffers, for field numbers below 16."""

    def varint(number: int) -> bytes:
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def lookup_graph() -> bytes:
    def tensor(name: str, element_type: int) -> bytes:
        return message((1, name), (2, message((1, message((1, element_type))))))

    table = message((1, 5), (1, 5), (2, 1), (8, "table"), (9, np.eye(5, dtype="<f4").tobytes()))
    gather = message((1, "table"), (1, "input_ids"), (2, "hidden"), (4, "Gather"))
    graph = message((1, gather), (2, "lookup"), (5, table), (11, tensor("input_ids", 6)), (12, tensor("hidden", 1)))
    return message((1, 8), (7, graph), (8, message((2, 13))))


def write_model(folder: Path, pooling: str = "mean_tokens") -> Path:
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 1]},
        "model": {"type": "WordLevel", "vocab": VOCABULARY, "unk_token": "[UNK]"},
    }
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 10}')
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "model.onnx").write_bytes(lookup_graph())
    return folder


@pytest.mark.parametrize(
    ("pooling", "direction"),
    [
        ("mean_tokens", [1, 1, 0, 2, 1]),
        ("max_tokens", [1, 1, 0, 1, 1]),
        ("cls_token", [1, 0, 0, 0, 0]),
        ("lasttoken", [0, 1, 0, 0, 0]),
    ],
)
def test_the_models_own_pooling_is_used(tmp_path: Path, pooling: str, direction: list[int]) -> None:
    vector = SentenceEncoder(fetch(str(write_model(tmp_path, pooling)))).encode("a a b")
    assert vector == pytest.approx(np.array(direction) / np.linalg.norm(direction))


def test_a_long_text_is_read_to_its_end_or_not_at_all(tmp_path: Path) -> None:
    encoder = SentenceEncoder(write_model(tmp_path))
    assert encoder.encode("a " * 8 + "b " * 8) == pytest.approx(np.array([2, 2, 0, 8, 8]) / np.sqrt(136))
    assert encoder.encode("a " * MAX_TOKENS) is not None
    assert encoder.encode("a " * MAX_TOKENS + "b") is None


def test_encoders_that_pool_differently_have_different_fingerprints(tmp_path: Path) -> None:
    poolings = ["cls_token", "cls_token", "mean_tokens"]
    one, same, other = (SentenceEncoder(write_model(tmp_path / str(n), p)).fingerprint for n, p in enumerate(poolings))
    assert one == same != other


def test_a_folder_without_a_model_is_explained(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match=r"needs an \.onnx file"):
        fetch(str(tmp_path))
    with pytest.raises(FileNotFoundError, match="does not exist"):
        fetch(str(tmp_path / "missing"))


def test_only_the_needed_files_are_downloaded_and_only_once(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    needed = ["1_Pooling/config.json", "tokenizer.json", "onnx/model_quantized.onnx"]
    downloads = []

    def download(model: str, name: str) -> str:
        downloads.append(name)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
        return str(tmp_path / name)

    def cached(model: str, name: str) -> str | None:
        return str(tmp_path / name) if name in downloads else None

    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda _: ["model.safetensors", "onnx/model.onnx", *needed])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    assert fetch("someone/model") == fetch("someone/model") == tmp_path
    assert downloads == needed
