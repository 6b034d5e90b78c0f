"""Transcribes WAV files with faster-whisper, from the weights that Belay runs.

Usage: faster_whisper_peer.py MODEL_FOLDER SCRATCH_FOLDER FILE...
Prints a line of JSON for each file: its text, and the seconds that a loaded model took.
"""

import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from faster_whisper import WhisperModel, decode_audio
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def convert(source: Path, target: Path) -> None:
    """Writes the weights in CTranslate2's layout. Its own converter would need PyTorch."""
    weights = load_file(source / "model.safetensors")
    config = json.loads((source / "config.json").read_text())
    generation = json.loads((source / "generation_config.json").read_text())

    def linear(spec: Any, *names: str) -> None:
        matrices = [weights[f"{name}.weight"] for name in names]
        biases = [weights.get(f"{name}.bias", np.zeros(len(m), m.dtype)) for name, m in zip(names, matrices)]
        spec.weight, spec.bias = np.concatenate(matrices), np.concatenate(biases)

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(spec: Any, name: str, *groups: str) -> None:
        for layer, group in zip(spec.linear, groups):
            linear(layer, *(f"{name}.{part}_proj" for part in group.split()))
        norm(spec.layer_norm, f"{name}_layer_norm")

    spec = WhisperSpec(*(config[f"{h}_{n}"] for h in ("encoder", "decoder") for n in ("layers", "attention_heads")))
    for half, name in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        half.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        norm(half.layer_norm, f"{name}.layer_norm")
        for index, layer in enumerate(half.layer):
            prefix = f"{name}.layers.{index}"
            attention(layer.self_attention, f"{prefix}.self_attn", "q k v", "out")
            if half is spec.decoder:
                attention(layer.attention, f"{prefix}.encoder_attn", "q", "k v", "out")
            linear(layer.ffn.linear_0, f"{prefix}.fc1")
            linear(layer.ffn.linear_1, f"{prefix}.fc2")
            norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    spec.register_vocabulary([tokenizer.id_to_token(token) for token in range(config["vocab_size"])])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization=None)
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


def main() -> None:
    source, scratch, *files = sys.argv[1:]
    convert(Path(source), Path(scratch))
    # Its fastest settings on a CPU, with the greedy search that Belay uses.
    model = WhisperModel(scratch, device="cpu", compute_type="int8")
    for file in files:
        audio = decode_audio(file)
        start = time.perf_counter()
        segments, _ = model.transcribe(audio, language="en", beam_size=1, temperature=0, without_timestamps=True)
        text = "".join(segment.text for segment in segments)
        print(json.dumps({"text": text, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
