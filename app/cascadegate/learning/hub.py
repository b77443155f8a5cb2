"""Finds a sentence encoder's files, on disk or on the Hugging Face hub."""

from collections.abc import Collection
from pathlib import Path

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

PREFERRED_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
SETTINGS = ("config.json", "tokenizer_config.json", "sentence_bert_config.json", "1_Pooling/config.json")
TOKENIZER = "tokenizer.json"


def fetch(model: str = DEFAULT_MODEL) -> Path:
    """The folder of a local or published model. A complete cached copy is used without the network."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        find_graph(folder)
        return folder
    if folder.is_absolute() or model.startswith("."):
        raise FileNotFoundError(f"The encoder's folder {model} does not exist.")
    return _cached(model) or _download(model)


def find_graph(folder: Path) -> Path:
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return folder / _choose_graph(names, str(folder))


def _choose_graph(names: Collection[str], source: str) -> str:
    graphs = [name for name in PREFERRED_GRAPHS if name in names] or sorted(n for n in names if n.endswith(".onnx"))
    if not graphs or TOKENIZER not in names:
        raise FileNotFoundError(f"{source} is no ONNX sentence encoder: it needs an .onnx file and {TOKENIZER}.")
    return graphs[0]


def _cached(model: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(model, TOKENIZER)
    if not isinstance(tokenizer, str):
        return None
    folder = Path(tokenizer).parent
    return folder if any(folder.rglob("*.onnx")) else None


def _download(model: str) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    names = list_repo_files(model)
    graph = _choose_graph(names, model)
    # The graph comes last, so that its presence in the cache shows that the download was completed.
    for name in (*SETTINGS, f"{graph}_data", f"{graph}.data"):
        if name in names:
            hf_hub_download(model, name)
    folder = Path(hf_hub_download(model, TOKENIZER)).parent
    hf_hub_download(model, graph)
    return folder
