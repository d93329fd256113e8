"""The prior over a pool: a weighted sum of one kernel for each block of features, and a mean.

Each field of an item gives one or more blocks, and the labels decide their weights. With an
encoder a text has two, since embeddings tell intents apart and spelling gives spam away. A third,
from the second encoder, is computed for the whole pool only while the labels give it weight.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from labelworth.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labelworth.errors import InputError, LabelworthError
from labelworth.features import fields
from labelworth.features.embeddings import Embeddings, LayerEmbeddings
from labelworth.features.encoders import Encoder
from labelworth.features.label_texts import label_texts
from labelworth.features.products import Pairs, Term, whole
from labelworth.features.table import TableFeatures
from labelworth.features.vectors import Features, Vectors, squared_lengths
from labelworth.models.base import ModelInputs
from labelworth.models.gp.blocks import Block, BlockParameters, BlockPoints, PlainBlock
from labelworth.models.gp.column_weights import fit_column_weights
from labelworth.models.gp.constants import GP
from labelworth.models.gp.label_prior import ZeroShotPrior
from labelworth.serialization import Serializable
from labelworth.tasks.base import Items, Task
from labelworth.tasks.rows import Rows


@dataclass(frozen=True)
class Hyperparameters(Serializable):
    """The settings of the prior, which are learned from the labels."""

    blocks: tuple[BlockParameters, ...]
    noise: float
    """The variance of a label around the latent value."""
    zero_shot_weight: float = 0.0
    """The weight of the zero-shot prior mean."""
    interaction: float = 0.0
    """The weight of the product of an RBF kernel on the first text and one on the columns. With
    the blocks' weights it sums to one."""
    interaction_gamma: float = 1.0
    """Of that kernel on the text."""
    uses_second_encoder: bool = False


@dataclass(frozen=True)
class Points(Serializable):
    """Some items as the kernel sees them."""

    blocks: tuple[BlockPoints, ...]
    zero_shot: Float32Array
    """The unweighted zero-shot prior mean, of shape (points, labels). Empty if there is none."""
    semantic_block: int

    def __len__(self) -> int:
        return len(self.blocks[0].lengths)

    @property
    def vectors(self) -> Vectors:
        """The vectors of the first block."""
        return self.blocks[0].vectors

    @property
    def semantic(self) -> BlockPoints:
        """The block in which items are compared with the labels' texts: the encoder's, if any."""
        return self.blocks[self.semantic_block]

    def joined(self, more: Points) -> Points:
        """These points and then the others."""
        blocks = tuple(map(BlockPoints.joined, self.blocks, more.blocks))
        return replace(self, blocks=blocks, zero_shot=np.vstack([self.zero_shot, more.zero_shot]))

    def first(self, count: int) -> Points:
        """The first of these points."""
        blocks = tuple(block.first(count) for block in self.blocks)
        return replace(self, blocks=blocks, zero_shot=self.zero_shot[:count])


class Kernel(Serializable):
    """The prior over a growing pool. Nothing is changed in place, so a shallow copy is independent.

    Args:
        task: The task, whose type of item decides the built-in features.
        items: The pool.
        encoder: Gives vectors beside the built-in features, or in their place.
        texts: A text for each label, for the zero-shot prior.
        search: Whether it is for a search. That weighs whole words more, and has a graph of
            neighbours only for a field's last block: the encoder's, if there is one.
        joined: Whether to have one block for all fields, whose vectors the labels do not change.
    """

    transient = ("items", "_last", "_second_failed")

    def __init__(
        self,
        task: Task,
        items: Items,
        encoder: Encoder | None,
        texts: Sequence[str] = (),
        *,
        search: bool = False,
        joined: bool = False,
    ) -> None:
        self.task, self.items, self._encoder, self._joined = task, items, encoder, joined
        self._texts, self._search = texts, search
        self._second_failed = False
        self.fit()

    def __len__(self) -> int:
        return len(self.pool)

    @property
    def directional(self) -> bool:
        """Whether the first block compares vectors by angle, and not by distance."""
        return self.blocks[0].directional

    @property
    def has_spectral(self) -> bool:
        """Whether the pool was large enough for spectral coordinates."""
        return bool(self.pool.blocks[0].coordinates.shape[1])

    def fit(self) -> None:
        """Learn the features and the zero-shot prior from the items now held."""
        if self._joined:
            found = [[fields.fit_features(self.task, self.items, self._encoder)]]
        else:
            weights = GP.search_ngram_weights if self._search else None
            found = fields.field_features(self.task, self.items, self._encoder, weights)
        self.blocks = [
            Block(features, field, position > 0, graph=not self._search or features is own[-1])
            for field, own in enumerate(found)
            for position, features in enumerate(own)
        ]
        self._permanent, self._semantic = len(self.blocks), len(found[0]) - 1
        self._optional: list[Block] = []
        """The second encoder's blocks. Those that have weight follow the permanent `blocks`."""
        self.is_waiting = False
        """Whether it lacks a block until some vectors have been computed in the background."""
        has_both = len(found) > 1 and isinstance(found[-1][0], TableFeatures)
        self.columns_block = self._permanent - 1 if has_both else None
        """The position of the block of numbers and categories, if there is also a text."""
        pool = tuple(block.fit(self.items) for block in self.blocks)
        self.fitted_size = len(self.items)
        self.label_points: BlockPoints | None = None
        self.zero_shot: ZeroShotPrior | None = None
        if any(self._texts) and self.fitted_size and self.directional:
            semantic = self.blocks[self._semantic]
            vectors = fields.unwrapped(semantic.features).encode(list(self._texts))
            self.label_points = semantic.points(vectors)
            informative = np.array([bool(text) for text in self._texts])
            self.zero_shot = ZeroShotPrior(self.label_points, pool[self._semantic], informative)
        self.pool = self._with_mean(pool)
        self._last: tuple[Items, Points] | None = None
        self._unweighted = self.blocks[-1].features
        """The last permanent block's features, before any labels reweighted them."""

    def _with_mean(self, blocks: tuple[BlockPoints, ...]) -> Points:
        if self.zero_shot is None:
            return Points(blocks, np.empty((0, 0), dtype=np.float32), self._semantic)
        return Points(blocks, self.zero_shot.mean(blocks[self._semantic]), self._semantic)

    def _set_blocks(self, blocks: dict[Block, BlockPoints]) -> None:
        if list(blocks) != self.blocks:
            pool = replace(self.pool, blocks=tuple(blocks.values()))
            self.blocks, self.pool, self._last = list(blocks), pool, None

    def weigh_columns(self, items: IntArray, targets: FloatArray) -> None:
        """Let these labelled items decide the form and the weights of a table's columns."""
        plain, position = self._unweighted, self._permanent - 1
        if self._joined or not isinstance(plain, TableFeatures) or plain.sparse:
            return
        features = fit_column_weights(plain, self.task.take(self.items, items), targets)
        current = self.blocks[position].features
        assert isinstance(current, TableFeatures)
        if features.ranked == current.ranked and features.weights is current.weights is None:
            return
        pairs = list(zip(self.blocks, self.pool.blocks, strict=True))
        pairs[position] = self._fit_columns(features)
        self._set_blocks(dict(pairs))

    def _fit_columns(self, features: Features) -> tuple[Block, BlockPoints]:
        block = Block(features, self.blocks[self._permanent - 1].field, groups_missing=False)
        points = block.fit(self.task.take(self.items, np.arange(self.fitted_size)))
        if len(added := np.arange(self.fitted_size, len(self))):
            points = points.joined(block.points(features.encode(self.task.take(self.items, added))))
        return block, points

    @property
    def has_column_weights(self) -> bool:
        """Whether labels have given a table's columns unequal weights."""
        features = self.blocks[self._permanent - 1].features
        return isinstance(features, TableFeatures) and features.weights is not None

    def unsupervised_points(self) -> list[BlockPoints]:
        """The pool's points in each block as they were before any label."""
        *others, last = self.pool.blocks[: self._permanent]
        if self.blocks[self._permanent - 1].features is not self._unweighted:
            last = self._fit_columns(self._unweighted)[1]
        return [*others, last]

    def restricted(self, items: IntArray) -> Kernel:
        """The prior over just these items, with every block that their labels may give weight."""
        pairs = list(zip(self.blocks, self.pool.blocks, strict=True))[: self._permanent]
        blocks = {block: points.take(items) for block, points in pairs}
        if len(items) >= GP.min_second_encoder_labels:
            blocks |= self._optional_points(items)
        small = copy.copy(self)
        zero_shot = self.pool.zero_shot if self.zero_shot is None else self.pool.zero_shot[items]
        small.blocks = list(blocks)
        small.pool = Points(tuple(blocks.values()), zero_shot, self._semantic)
        return small

    def _optional_points(self, items: IntArray) -> dict[Block, BlockPoints]:
        second = self._encoder and self._encoder.second
        if second is None or self._second_failed or self._joined:
            return {}
        try:
            self._optional = self._optional or self._make_optional(second)
            labelled, rows = self.task.take(self.items, items), np.arange(len(items))
            return {block: block.fit(labelled).take(rows) for block in self._optional}
        except LabelworthError as error:
            self._second_failed = True
            warnings.warn(f"{error}, so the second encoder is not used", stacklevel=1)
            return {}

    def _make_optional(self, second: Encoder) -> list[Block]:
        step = self.fitted_size // GP.second_encoder_sample + 1
        sample = self.task.take(self.items, np.arange(0, self.fitted_size, step))
        texts = {
            block: fields.values_of(block.features, sample)
            for block in self.blocks
            if isinstance(fields.unwrapped(block.features), Embeddings)
        }
        self.is_waiting = not second.prepare([text for own in texts.values() for text in own])
        if self.is_waiting:
            return []
        layers = {block: LayerEmbeddings(second, own) for block, own in texts.items()}
        return [
            PlainBlock(fields.on_same_field(block.features, own), block.field, groups_missing=True)
            for block, own in layers.items()
        ]

    def adopt(self, params: Hyperparameters) -> Hyperparameters:
        """Hold just the blocks that these hyperparameters, fitted on `restricted`, call for.

        Returns:
            The hyperparameters for `blocks`. The others share the weight of one that is awaited.
        """
        held = dict(zip(self.blocks, self.pool.blocks, strict=True))
        blocks = dict(list(held.items())[: self._permanent])
        offered = list(zip(self._optional, params.blocks[self._permanent :], strict=False))
        wanted = {block: own for block, own in offered if own.weight}
        if offered and not (wanted and wanted.keys() <= held.keys()):
            assert self._encoder is not None and self._encoder.second is not None
            texts = [x for block in wanted for x in fields.values_of(block.features, self.items)]
            self.is_waiting = not self._encoder.second.prepare(texts)
            wanted = {} if self.is_waiting else wanted
        self._set_blocks(blocks | {x: held.get(x) or x.fit(self.items) for x in wanted})
        kept = *params.blocks[: self._permanent], *wanted.values()
        if self.is_waiting:
            scale = (1 - params.interaction) / sum(own.weight for own in kept)
            kept = tuple(replace(own, weight=own.weight * scale) for own in kept)
        return replace(params, blocks=kept)

    def lacks_content(self, items: IntArray) -> BoolArray:
        """Which of these items are a text alone, in which the encoder finds nothing to read."""
        if self._semantic == 0 or self._permanent > 2:
            return np.zeros(len(items), dtype=np.bool_)
        return np.asarray(self.pool.semantic.lengths[items] == 0)

    def points_at(self, vectors: Sequence[Vectors]) -> Points:
        """Points for any vectors, which are given for each block."""
        pairs = zip(self.blocks, vectors, strict=True)
        return self._with_mean(tuple(block.points(own) for block, own in pairs))

    def _encode(self, items: Items) -> Points:
        return self.points_at([block.features.encode(items) for block in self.blocks])

    def points(self, items: Items) -> Points:
        """Points for items outside the pool. The last result is cached, for test sets."""
        last = self._last  # Read once, since another thread may replace it.
        if last is None or not _same(last[0], items):
            last = self._last = (items, self._encode(items))
        return last[1]

    def add(self, items: Items) -> None:
        """Append items, without fitting the features again."""
        joined = self.task.join(self.items, items)
        if len(self):
            self.pool, self.items = self.pool.joined(self._encode(items)), joined
        else:
            self.items = joined
            self.fit()

    def drop(self, count: int) -> None:
        """Remove the last items."""
        size = len(self) - count
        self.items, self.pool = self.task.take(self.items, np.arange(size)), self.pool.first(size)
        if size < self.fitted_size:
            self.fit()

    def mean(self, params: Hyperparameters, points: Points, rows: IntArray) -> FloatArray | float:
        """The prior mean at these rows of `points`."""
        weight = params.zero_shot_weight
        return weight * points.zero_shot[rows].astype(np.float64) if weight else 0.0

    def covariance(
        self, params: Hyperparameters, points: Points, rows: IntArray | None, columns: IntArray
    ) -> Float32Array:
        """The prior covariance of these rows of `points`, or all, with these items of the pool."""
        terms = self.terms(
            params, points, np.arange(len(points)) if rows is None else rows, columns
        )
        return np.asarray(Pairs(terms, GP.constant_variance).matrix())

    def terms(
        self, params: Hyperparameters, points: Points, rows: IntArray, columns: IntArray
    ) -> list[Term]:
        """The terms of `covariance`, other than the constant."""
        parts = zip(self.blocks, params.blocks, points.blocks, self.pool.blocks, strict=True)
        terms = [
            term
            for block, own, left, right in parts
            if own.weight
            for term in block.terms(own, left, rows, right, columns)
        ]
        if params.interaction:
            sides = self._paired(params, points, rows), self._paired(params, self.pool, columns)
            down, across = (whole(side, squared_lengths(side)) for side in sides)
            terms.append(Term(params.interaction, down, across, 1.0, radial=True))
        return terms

    def _paired(self, params: Hyperparameters, points: Points, rows: IntArray) -> Float32Array:
        """The text and the columns side by side. An RBF kernel on both is a product of two."""
        text, at = points.semantic, self.columns_block
        assert at is not None
        dense = text.coordinates if sparse.issparse(text.vectors) else text.vectors
        gamma = params.blocks[at].sharpness / self.blocks[at].mean_distance
        parts = (
            dense[rows] * params.interaction_gamma**0.5,
            points.blocks[at].vectors[rows] * gamma**0.5,
        )
        return np.hstack(parts, dtype=np.float32)

    def variances(self, params: Hyperparameters, points: Points) -> Float32Array:
        """The prior variance at each point."""
        each = map(Block.variances, self.blocks, params.blocks, points.blocks)
        weighted = sum(own.weight * alone for own, alone in zip(params.blocks, each, strict=True))
        return np.asarray(weighted + params.interaction * (1 + GP.constant_variance))


def make_kernel(inputs: ModelInputs, *, search: bool = False) -> Kernel:
    """The kernel on the built-in features, an encoder's vectors, or both.

    The labels' names give a zero-shot prior if there are `descriptions` or a pretrained encoder.
    """
    task, items, _, encoder, descriptions = inputs
    if encoder is not None and not encoder.encodes_text:
        if descriptions:
            raise InputError(
                "these embeddings hold no vectors for the descriptions; give an encoder or a "
                "function"
            )
        return Kernel(task, items, encoder)
    named = descriptions is not None or (encoder is not None and encoder.spec is not None)
    texts = label_texts(task.labels, descriptions or {}) if named else ()
    return Kernel(task, items, encoder, texts, search=search)


def _same(first: Items, second: Items) -> bool:
    if not isinstance(first, Rows):
        return bool(first == second)
    return (
        first.columns == second.columns
        and all(isinstance(rows.cells, np.ndarray) for rows in (first, second))
        and first.cells.dtype == second.cells.dtype == np.float64
        and np.array_equal(first.cells, second.cells)
    )
