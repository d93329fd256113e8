"""Freezing a transformer's lower layers, whose states then need computing only once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from labelworth.features.encoders.pytorch import runtime
from labelworth.models.tuned.inputs import Inputs, Window, batches_by_length

MAX_CACHE_BYTES = 1 << 30


class FrozenLayers:
    """Freezes the embeddings and a share of the layers, from the lowest up, but not `min_trained`.

    Of a model that is not one stack of layers, only the embeddings of tokens are frozen.
    """

    def __init__(self, model: Any, inputs: Inputs, share: float, min_trained: int) -> None:
        import torch

        self._model, self._inputs = model, inputs
        self._states: dict[int, Any] = {}
        """After the frozen layers, by each window's first part."""
        depth = getattr(model.config, "num_hidden_layers", None)
        lists = [x for x in model.modules() if isinstance(x, torch.nn.ModuleList)]
        stacks = [x for x in lists if len(x) == depth]
        layers = list(stacks[0]) if len(stacks) == 1 else []
        count = max(min(int(share * len(layers)), len(layers) - min_trained), 0)
        self._lower, self._upper = layers[:count], layers[count:]
        self._frozen = [x for x in model.modules() if isinstance(x, torch.nn.Embedding)]
        if count:
            embeddings = getattr(model.base_model, "embeddings", None)
            self._frozen += [*self._lower, *([] if embeddings is None else [embeddings])]
        for module in self._frozen:
            module.requires_grad_(False)

    def start_training(self, windows: Sequence[Window]) -> None:
        """Turn on dropout in the other layers, and cache these windows' states if that can be."""
        self._model.eval()
        self._cache(windows)
        self._model.train()
        for module in self._frozen:
            module.eval()
        # With dropout of its weights, attention on a processor falls back to a slow kernel.
        for module in self._model.modules():
            if type(module).__name__.endswith("SelfAttention"):
                module.train(False)

    def _cache(self, windows: Sequence[Window]) -> None:
        import torch

        if not self._lower:
            return
        found: list[Any] = []
        size, device = 0, self._model.device
        hook = self._lower[-1].register_forward_hook(lambda *call: found.append(call[-1]))
        with hook:
            # Some families' layers pass on more than the states, or learn something below them.
            self._inputs.outputs(self._model, windows[:1])
            if not isinstance(first := found.pop(), torch.Tensor) or first.requires_grad:
                return
            dtype = torch.bfloat16 if runtime.has_bfloat16(device) else first.dtype
            with torch.no_grad(), runtime.mixed_precision(device), _skipping(self._upper):
                for batch in batches_by_length(windows):
                    self._inputs.outputs(self._model, batch)
                    states = found.pop().to("cpu", dtype)
                    if (size := size + states.nbytes) > MAX_CACHE_BYTES:
                        return
                    for window, own in zip(batch, states, strict=True):
                        self._states[window.parts[0]] = own[: window.length or None]

    def outputs(self, batch: Sequence[Window]) -> Any:
        """The model's outputs, from the cached states if it has them all."""
        import torch

        if any(window.parts[0] not in self._states for window in batch):
            return self._inputs.outputs(self._model, batch)

        def cached(_: Any, __: Any, embedded: Any) -> Any:
            states = torch.zeros_like(embedded)
            for row, window in zip(states, batch, strict=True):
                own = self._states[window.parts[0]]
                row[: len(own)] = own
            return states

        with _skipping(self._lower), self._lower[-1].register_forward_hook(cached):
            return self._inputs.outputs(self._model, batch)


@contextmanager
def _skipping(layers: Sequence[Any]) -> Iterator[None]:
    """In the block, these layers return their input."""

    def skip(hidden_states: Any, *_: Any, **__: Any) -> Any:
        return hidden_states

    for layer in layers:
        layer.forward = skip
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
