"""Sentence embeddings from an ONNX model, on one core."""

from collections.abc import Sequence
from hashlib import file_digest
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from mailward.adapters.knowledge.ranking import Vectors

_MAX_TOKENS = 256
_TOKENIZER = "tokenizer.json"
# As models on the hub are laid out, the smallest first.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class Embedder:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a model on the Hugging Face hub."""
        weights = _file(name, _WEIGHTS)
        tokenizer = Tokenizer.from_file(_file(name, [_TOKENIZER]))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        with weights.open("rb") as file:
            self.fingerprint = file_digest(file, "sha256").hexdigest()[:16]

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Of length one. Each text goes alone, since a quantized model's result depends on its batch."""
        return np.stack([self._vector(text) for text in texts])

    def _vector(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        vector: Vectors = mean / np.linalg.norm(mean)
        return vector


def _file(name: str, choices: Sequence[str]) -> Path:
    folder = Path(name).expanduser()
    if folder.is_absolute() or folder.is_dir():
        for choice in choices:
            if (folder / choice).is_file():
                return folder / choice
    elif path := _from_hub(name, choices):
        return Path(path)
    raise FileNotFoundError(f"it has no {' or '.join(choices)}")


def _from_hub(name: str, choices: Sequence[str]) -> str | None:
    """Once it is here, the hub is not asked again."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for choice in choices:
        if isinstance(cached := try_to_load_from_cache(name, choice), str):
            return cached
    from huggingface_hub import hf_hub_download

    for choice in choices:
        try:
            return hf_hub_download(name, choice)
        except RemoteEntryNotFoundError:
            continue
    return None
