"""Converts a SmolLM2 folder (BF16 safetensors) to a Q8_0 GGUF file: convert.py FOLDER FILE."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
heads, shared = config["num_attention_heads"], config["num_key_value_heads"]
out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_block_count(config["num_hidden_layers"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads)
out.add_head_count_kv(shared)
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

tokenizer = json.loads((folder / "tokenizer.json").read_text())
tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)

raw = np.memmap(folder / "model.safetensors", dtype=np.uint8, mode="r")
start = 8 + int(raw[:8].view(np.uint64)[0])
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(raw[8:start].tobytes()).items():
    if name == "__metadata__":
        continue
    first, last = entry["data_offsets"]
    halves = raw[start + first : start + last].view(np.uint16)
    data = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    # llama.cpp rotates neighbouring pairs, where the checkpoint rotates a head's two halves.
    if count := {"q_proj": heads, "k_proj": shared}.get(name.split(".")[-2]):
        data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if data.ndim == 2 else gguf.GGMLQuantizationType.F32
    out.add_tensor(str(names.get_name(name, try_suffixes=[".weight"])), gguf.quantize(data, kind), raw_dtype=kind)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
