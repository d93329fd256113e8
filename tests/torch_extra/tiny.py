"""Tiny models with random weights, and items that they can learn in a few steps."""

import numpy as np
from PIL import Image

FILLERS = ["apple", "brick", "cloud", "drum", "eagle", "fern", "glass", "harp", "ink", "jam"]
CUES = ["good", "bad", "odd", "Ann", "Lee"]


def text_model(folder, kind="roberta", **changes):
    """Its tokenizer is byte-level, as RoBERTa's is, so a space before a word changes its token."""
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([f"{word} {word}" for word in FILLERS + CUES], trainer)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 32, "max_position_embeddings": 34, "initializer_range": 0.1}
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=tokenizer.get_vocab_size(), **sizes | ids | changes
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def image_model(folder):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=16, patch_size=8, intermediate_size=16, **sizes)
    torch.manual_seed(0)
    transformers.ViTModel(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def reviews(count, seed=0):
    """Distinct texts, each of which repeats its label as a word."""
    rng, found = np.random.default_rng(seed), {}
    while len(found) < count:
        label = CUES[len(found) % 2]
        found[" ".join(rng.permutation([*[label] * 4, *rng.choice(FILLERS, 4)]))] = label
    return list(found), list(found.values())


def sentences(count, seed=0, length=6):
    rng, items, tags = np.random.default_rng(seed), [], []
    for _ in range(count):
        at, words = rng.integers(length), rng.choice(FILLERS, length).tolist()
        items.append([*words[:at], "Ann", "Lee", *words[at:]])
        tags.append(["O"] * at + ["B-PER", "I-PER"] + ["O"] * (length - at))
    return items, tags


def pictures(count, seed=0):
    rng, labels = np.random.default_rng(seed), ["red", "blue"] * (count // 2)
    tints = {"red": [150, 0, 0], "blue": [0, 0, 150]}
    pixels = (rng.integers(100, size=(20, 20, 3)) + tints[label] for label in labels)
    return [Image.fromarray(each.astype(np.uint8)) for each in pixels], labels
