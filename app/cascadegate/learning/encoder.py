"""Turns text into a unit vector with any ONNX sentence encoder."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from cascadegate.learning.arrays import Floats, unit
from cascadegate.learning.hub import DEFAULT_MODEL, TOKENIZER, fetch, find_graph

__all__ = ["DEFAULT_MODEL", "MAX_TOKENS", "Encoder", "SentenceEncoder", "fetch"]

MAX_TOKENS = 2048
LONGEST_WINDOW = 512
POOLINGS = {"cls_token": "cls", "lasttoken": "lasttoken", "max_tokens": "max", "mean_tokens": "mean"}


class Encoder(Protocol):
    fingerprint: bytes
    """Eight bytes that differ between encoders whose vectors cannot be mixed."""

    def encode(self, text: str) -> Floats | None:
        """A unit vector, or None if the text is too long to be read whole."""


class SentenceEncoder:
    def __init__(self, folder: Path | str) -> None:
        folder = Path(folder)
        graph = find_graph(folder)
        tokenizer = Tokenizer.from_file(folder / TOKENIZER)
        self.window = _window(folder, tokenizer)
        self.pooling = _pooling(folder)
        self._tokenizer = tokenizer.compile()
        self._opening, self._closing = self._special_tokens()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A memory pattern is kept per input length, and saves nothing measurable.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = {
            given.name: np.int32 if given.type == "tensor(int32)" else np.int64 for given in self._session.get_inputs()
        }
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

        with graph.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256")
        digest.update(f"{self.pooling} {self.window}".encode())
        self.fingerprint = digest.digest()[:8]
        # A graph that takes other inputs fails here, and not on the first request.
        self._read([])

    def encode(self, text: str) -> Floats | None:
        """A text that overflows the window is read in equal parts, whose vectors are averaged."""
        tokens = self._tokenize(text, special=False)
        if len(tokens) > MAX_TOKENS:
            return None
        room = self.window - len(self._opening) - len(self._closing)
        if len(tokens) <= room:
            return self._read(tokens)
        parts = np.array_split(tokens, -(-len(tokens) // room))
        return unit(np.mean([self._read(part.tolist()) for part in parts], axis=0))

    def _read(self, tokens: Sequence[int]) -> Floats:
        # One text a run: a quantised graph scales by the whole batch, so texts in one would change each other.
        ids = np.array([[*self._opening, *tokens, *self._closing] or [0]])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(ids.size).reshape(ids.shape),
        }
        feed = {name: known.get(name, 0 * ids).astype(dtype, copy=False) for name, dtype in self._inputs.items()}
        output = self._session.run([self._output], feed)[0][0].astype(np.float32, copy=False)
        return unit(output if output.ndim == 1 else _pool(output, self.pooling))

    def _tokenize(self, text: str, *, special: bool) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=special, padding=None, truncation=None).ids

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        bare, wrapped = self._tokenize("a", special=False), self._tokenize("a", special=True)
        start = next(at for at in range(len(wrapped)) if wrapped[at : at + len(bare)] == bare)
        return wrapped[:start], wrapped[start + len(bare) :]


def _pool(tokens: Floats, pooling: str) -> Floats:
    match pooling:
        case "cls":
            pooled = tokens[0]
        case "lasttoken":
            pooled = tokens[-1]
        case "max":
            pooled = tokens.max(axis=0)
        case _:
            pooled = tokens.mean(axis=0)
    return np.asarray(pooled, np.float32)


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _pooling(folder: Path) -> str:
    settings = _settings(folder / "1_Pooling/config.json")
    flagged = (pooling for flag, pooling in POOLINGS.items() if settings.get(f"pooling_mode_{flag}"))
    return str(settings.get("pooling_mode") or next(flagged, "mean"))


def _window(folder: Path, tokenizer: Tokenizer) -> int:
    """The shortest length that any of the model's files states, since it was trained on no more."""
    stated = (
        _settings(folder / "sentence_bert_config.json").get("max_seq_length"),
        _settings(folder / "tokenizer_config.json").get("model_max_length"),
        _settings(folder / "config.json").get("max_position_embeddings"),
        tokenizer.truncation and tokenizer.truncation.max_length,
        LONGEST_WINDOW,
    )
    return int(min(length for length in stated if length))
