"""Fine-tuning beside its peers, on protocol F's reviews.

python -m benchmarks.fine_tuning_peers trainer    # needs `pip install accelerate`
python -m benchmarks.fine_tuning_peers setfit     # needs `pip install setfit`
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from dataclasses import replace
from itertools import islice
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers

from benchmarks.fine_tuning import Case, kept
from labelworth.features.encoders.defaults import DEFAULT_MODELS
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning import training
from labelworth.fine_tuning.base_model import BaseModel
from labelworth.fine_tuning.comparison import score
from labelworth.fine_tuning.examples import pool_examples
from labelworth.models.tuned.frozen import FrozenLayers
from labelworth.models.tuned.network import TunedNetwork

CPU = torch.device("cpu")
ITEMS, STEPS = 96, 24
"""Four epochs, as in a usual run."""
SETFIT_STEPS = 150


def trainer(case: Case) -> None:
    """Both train the same layers on the same batches, in the same precision."""
    task, examples = case.task, pool_examples(case.learner(range(ITEMS), "none"))
    examples = examples.take(task, examples.labelled())
    base = BaseModel.choose(task, examples.items, None)
    settings = replace(training.TRAINING_CONFIGS["text"], min_steps=STEPS)
    network = TunedNetwork(base.folder, task, CPU, new_head=True)
    with patch.dict(training.TRAINING_CONFIGS, text=settings):
        ours = training.Trainer(network, task, examples, 0, base.revision)
    batches = list(islice(ours._batches(), STEPS))

    model, _ = runtime.load_model(base.folder, network.inputs.auto_class, num_labels=task.width)
    FrozenLayers(model, network.inputs, settings.frozen, settings.min_trained)

    def collate(one: list[Any]) -> dict[str, Any]:
        rows, pad = [torch.tensor(x.content) for x in one[0]], model.config.pad_token_id
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, pad)
        labels = torch.tensor([examples.labels[x.parts[0]] for x in one[0]])
        return {"input_ids": ids, "attention_mask": (ids != pad).long(), "labels": labels}

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=1,
            num_train_epochs=1,
            bf16=runtime.has_bfloat16(CPU),
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
            remove_unused_columns=False,
        )
        theirs = transformers.Trainer(model, arguments, collate, batches)
        # Ours goes first, and so pays for preparing the kernels.
        for name, train in (
            ("labelworth", lambda: ours.train(None, id)),
            ("Trainer", theirs.train),
        ):
            started = time.process_time()
            train()
            print(f"{name}: {time.process_time() - started:.1f} s for {STEPS} steps", flush=True)


def setfit(case: Case) -> None:
    """On EVSI's labels. Its default, every pair of them, would take hours on a CPU."""

    def run() -> dict[str, Any]:
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        data, order = case.data, case.picks()
        labels = [data.labels.index(data.gold[at]) for at in order]
        taught = Dataset.from_dict({"text": [data.items[at] for at in order], "label": labels})
        model = SetFitModel.from_pretrained(DEFAULT_MODELS["text"][0])
        with tempfile.TemporaryDirectory() as folder:
            arguments = TrainingArguments(
                folder, max_steps=SETFIT_STEPS, seed=case.seed, save_strategy="no", report_to="none"
            )
            arguments.show_progress_bar = False
            Trainer(model=model, args=arguments, train_dataset=taught).train()
        return {"setfit": np.asarray(model.predict_proba(data.test_items, as_numpy=True))}

    found = kept(f"{case.key}-setfit", run)
    print(f"SetFit: {score(case.terms(found['setfit'])):.1%} in {found['seconds']:.0f} s")


if __name__ == "__main__":
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    {"trainer": trainer, "setfit": setfit}[sys.argv[1]](Case("reviews:400", 0))
