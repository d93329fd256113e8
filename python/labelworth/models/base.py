"""What every model gives the learner: probabilities, and how one label moves the others.

A model knows nothing of utility or pay. It numbers its units through all its items in order.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from labelworth.arrays import Float32Array, FloatArray, IntArray, offsets_of
from labelworth.errors import InputError
from labelworth.features.encoders import Encoder
from labelworth.features.label_texts import Descriptions
from labelworth.models.skill import ModelSkill
from labelworth.serialization import Serializable
from labelworth.tasks.base import Items, LabelArray, Task, check_collection
from labelworth.utility import Utility

if TYPE_CHECKING:  # Opening a project must not load SciPy.
    from labelworth.features.mentions import Mentions
    from labelworth.features.vectors import Features, Vectors
    from labelworth.models.top_label import TopLabelCalibration


@dataclass(frozen=True)
class Standing:
    """One candidate's result in a model comparison."""

    name: str
    score: float
    """Expected utility per decision. Under 0-1 loss it is minus the error rate."""
    low: float
    high: float
    """With `low`, a 95% interval. Differences are known far better than these suggest."""
    chance: float
    """The probability that it is the best on these items. Ties share it."""


class Deferred(NamedTuple):
    """Rows of a coupling that the Rust kernel makes as it uses them, on all its threads."""

    covariance: Any
    sides: list[Any]
    """With `covariance`, as `features.products.Pairs` gives them."""
    scales: Float32Array | FloatArray
    own: IntArray
    """For each row, a target that it does not move, or -1."""
    idle: IntArray
    """The targets that no row moves."""


class Coupling(ABC):
    """How a label at each of some candidate units would move each of some target units."""

    mass: FloatArray | None = None
    """Each target's total count if a label adds to counts, and `None` if it shifts logits."""

    @abstractmethod
    def rows(self, candidates: IntArray) -> Float32Array | FloatArray:
        """A row over the targets for these positions among the candidates.

        An entry is a(x, c), the shift of the logits, or the count that the label would add.
        """

    def deferred(self, candidates: IntArray, own: IntArray) -> Deferred | None:
        """`rows` with each one's `own` target unmoved, if the Rust kernel can make them itself."""
        return None

    def blocks(self, candidates: IntArray) -> list[tuple[int, IntArray, IntArray, Float32Array]]:
        """For several labels, the parts of `rows` that are not zero.

        Each is a label, positions among `candidates` and among the targets, and their entries.
        """
        raise NotImplementedError

    @abstractmethod
    def condition(self, candidates: IntArray) -> None:
        """Act from now on as if these candidates had been labelled. The model is not changed."""

    def condition_on_last(self, last: IntArray) -> None:
        """`condition` on the last candidates, which will not be asked about again."""
        self.condition(last)


class Predictor(Protocol):
    """What a saved model and a learner's model have in common."""

    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes)."""


class Portable(Serializable, ABC):
    """A predictor that a saved model holds as it is."""

    @property
    @abstractmethod
    def encoder(self) -> Encoder | None:
        """The source of its vectors, which the file names but does not hold."""

    @abstractmethod
    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes)."""


MIN_ITEMS = 3
"""A saved model holds only features that at least this many distinct items have."""


def check_savable(distinct: int) -> None:
    """Refuse a pool with so few distinct items that nothing learned from it may be kept."""
    if distinct < MIN_ITEMS:
        raise InputError(
            f"a saved model keeps only what {MIN_ITEMS} or more distinct items share, and this "
            f"pool has {distinct}; add more items, which need no labels"
        )


@dataclass(frozen=True)
class Teacher:
    """A model that predicts from its items' vectors, and so must be distilled to be saved."""

    features: Sequence[Features]
    vectors: Sequence[Vectors]
    """The pool's, from each of `features`."""
    scores: Callable[[Sequence[Vectors]], FloatArray]
    """A row of scores for each row of any such vectors."""
    link: str
    """The key in `saved.student.LINKS` that turns scores into a prediction."""
    mentions: Sequence[tuple[Mentions, FloatArray]] = ()
    """Words of the labels' names, and what finding them adds to each label's score."""
    empty_shift: float = 0.0
    """For the link "sigmoid": added to the log odds that no label applies."""
    top_label: TopLabelCalibration | None = None
    """What follows the link, for classes or labels."""


def predictive(model: Predictor, task: Task, items: Any) -> tuple[FloatArray, IntArray]:
    """Shape (units, classes) for a user's new items, and where each item starts."""
    rows = task.check(check_collection(items))
    offsets = offsets_of(task.sizes(rows))
    return model.predict_proba(rows) if len(offsets) > 1 else np.zeros((0, task.width)), offsets


def in_pool_order(task: Task, items: Items, pool: Items) -> Items:
    """The items with their columns, if they have any, in the pool's order. Others are refused."""
    both = task.join(task.take(pool, np.zeros(1, dtype=np.int64)), items)
    return task.take(both, np.arange(1, len(both)))


class Model(ABC):
    """A posterior over the classes of a growing list of items.

    `teach` only records. Training happens in `update`, which every reading method calls first.
    """

    default_strategy = "evsi"
    """The entry of the strategy table that `strategy="evsi"` means for this model."""
    compares = False
    """Whether the labels serve to rank candidate models, through `standings`."""
    explores = False
    """Whether its probabilities are sharp enough for a search to trade them off against EVSI."""
    described = False
    """Whether a description lets it rank a search's items before the first find."""
    learns_soft = False
    """Whether it has `teach_soft`. If not, it is taught noisy answers as classes."""
    holds_out = False
    """Whether it has `held_out`. If not, it is cross-fitted."""

    @abstractmethod
    def add_items(self, items: Items) -> None:
        """Append unlabelled items."""

    @abstractmethod
    def drop_items(self, count: int) -> None:
        """Undo the last `add_items`, of `count` items that were never taught."""

    @abstractmethod
    def teach(self, item: int, classes: LabelArray) -> None:
        """Replace an item's labels: a class or `UNLABELLED` for each unit, or a float or NaN."""

    @abstractmethod
    def update(self) -> None:
        """Learn from what was taught since the last update, if anything was."""

    @abstractmethod
    def probabilities(self, items: IntArray | None = None) -> FloatArray:
        """Shape (units, classes), for these of its items or for all. It must not be modified."""

    @abstractmethod
    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes), for items that it does not hold."""

    @abstractmethod
    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        """The coupling between these units."""

    @abstractmethod
    def variances(self, units: IntArray) -> FloatArray:
        """The posterior variance of each unit's logits: how much is still to be learned there."""

    def vectors(self) -> list[Vectors]:
        """Its items' feature vectors of each kind, if it has any. This trains nothing."""
        return []

    def sample(self) -> IntArray | None:
        """The units that it keeps up to date, if the pool is too large for that to be all."""
        return None

    def sample_weights(self) -> FloatArray | None:
        """How many units each one of the `sample` stands for, unless that is the same for all."""
        return None

    def renew_sample(self, labels: LabelArray, answers: int) -> None:  # noqa: B027
        """Before a ranking, suit the `sample` to these exact labels and that many answers."""

    def include(self, units: IntArray) -> None:  # noqa: B027
        """Add these units to the `sample`."""

    def sample_probabilities(self) -> FloatArray:
        """`probabilities` for all units, of which only the rows of the `sample` are valid."""
        return self.probabilities()

    def export(self) -> Portable | Teacher:
        """What a saved model is made from."""
        raise InputError(
            "only the models 'tagger', 'gaussian' and 'parzen' can be saved. This one predicts "
            "through code of your own, which a file without pickle cannot hold; save that "
            "yourself, or teach `learner.labelled` to a learner with the default model"
        )

    def repeats(self) -> Float32Array | None:
        """For each unit, about how many in its item would teach the same; `None` if just it."""
        return None

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        """Replace what noisy answers say of an item, or forget it.

        Each unit has a row: the likelihood of its answers under each class, scaled to sum to one. A
        uniform row says nothing, and a class from `teach` overrides its unit's row. Rows are
        revised as the sources become better known.
        """
        raise NotImplementedError

    def allow_for_errors(self, share: float) -> None:  # noqa: B027
        """Be less sure, since this share of what was taught may be errors that can be learned."""

    def held_out(self) -> FloatArray:
        """Leave-one-out probabilities for all its items, of shape (units, classes)."""
        raise NotImplementedError

    def leave_groups_out(self, groups: IntArray) -> FloatArray | None:
        """`probabilities`, with each labelled item predicted without the labels of its group.

        `groups` has a number for each item. It is `None` if that would take training.
        """
        return None

    def not_held_out(self) -> IntArray:
        """The labelled items that `leave_groups_out` flatters, so that estimates need a refit."""
        return np.zeros(0, dtype=np.int64)

    def likeness(self, item: int) -> FloatArray | None:
        """How alike each of its items is to that one, of shape (items,); `None` if unknown."""
        return None

    def skill(self) -> ModelSkill | None:
        """Its record on held-out labels and answers, if it can tell at little cost."""
        return None

    def members(self, units: IntArray) -> tuple[FloatArray, FloatArray] | None:
        """For an ensemble: the weights, and probabilities of shape (members, units, classes)."""
        return None

    def standings(self, utility: Utility | None = None, weights: Any = None) -> list[Standing]:
        """The candidates, best first, if the model `compares` some."""
        return []

    def softmax(self, units: IntArray) -> FloatArray | None:
        """These units' probabilities before top-label calibration, if the model has that."""
        return None

    def votes(self, units: IntArray, members: int, rng: np.random.Generator) -> IntArray:
        """Shape (members, units): the class that each of some posterior samples would choose."""
        logits = np.log(np.maximum(self.sample_probabilities()[units], 1e-300))
        spread = np.sqrt(self.variances(units))[:, None]
        draws = (logits + spread * rng.standard_normal(logits.shape) for _ in range(members))
        return np.array([draw.argmax(axis=1) for draw in draws], dtype=np.int64)


class Resumable(Model, Serializable):
    """A model that can be written to a checkpoint, without its items, and go on from there."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many items it holds."""

    @abstractmethod
    def resume(self, items: Items) -> None:
        """After loading, take the items back. All labels must then be taught again."""

    @abstractmethod
    def call_after_fit(self, callback: Callable[[], None]) -> None:
        """Call this after each fit from scratch. A copy of the model calls nothing."""


class CheckpointCache(Protocol):
    """Keeps a trained model for the next process."""

    def fetch(
        self,
        task: Task,
        items: Items,
        encoder: Encoder | None,
        key: str,
        build: Callable[[], Model],
    ) -> Model:
        """The cached model if it is of the same items, encoder and `key`, or else a new one."""


class Checkpointed(NamedTuple):
    """A learner's `model` argument, with a project's cache of checkpoints."""

    model: Any
    checkpoints: CheckpointCache


class ModelInputs(NamedTuple):
    """What a model is built from."""

    task: Task
    items: Items
    seed: int
    encoder: Encoder | None
    descriptions: Descriptions | None
    """Of the labels. They are given only for texts, to a model that `uses_names`."""


class ModelConfig(ABC):
    """The settings from which a model is built: what `Learner(model=...)` takes."""

    answers: ClassVar[tuple[str, ...]] = ("one",)
    """The kinds of answer that its model can learn."""
    uses_names: ClassVar[bool] = False
    """Whether its model learns from the labels' names and descriptions."""
    scales_up: ClassVar[bool] = False
    """Whether its model is `Resumable`, and may be `Subsampled` in a large pool."""

    @property
    def uses_vectors(self) -> bool:
        """Whether its model can use an encoder."""
        return True

    def for_items(self, items: Any) -> ModelConfig:
        """This configuration, with any data that it holds matched to the items' pandas index."""
        return self

    @abstractmethod
    def build(self, inputs: ModelInputs) -> Model:
        """A model of these items, with no labels yet."""
