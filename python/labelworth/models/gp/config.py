"""The configuration of the Gaussian process, and the choice of its head."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from labelworth.errors import InputError
from labelworth.models.base import ModelConfig, ModelInputs
from labelworth.models.gp.heads import GPClassifier, GPMultiLabel, GPRegressor, GPSearch
from labelworth.models.gp.kernel import make_kernel
from labelworth.models.gp.process import GaussianProcess


@dataclass(frozen=True)
class Gaussian(ModelConfig):
    """A Gaussian process: the default model for texts and tables.

    Classification is by least squares: Gaussian-process regression on one-hot labels, followed by
    a softmax that is calibrated on leave-one-out predictions (Rasmussen and Williams, *Gaussian
    Processes for Machine Learning*, 2006, section 6.5). The kernel is a weighted sum over the
    built-in features and any encoder's vectors, fitted by the marginal likelihood. The model also
    does multi-label classification and regression.

    Args:
        noise: The variance of a label, where the latent values have a variance of about one. By
            default it is fitted to the labels.
        basis: Inference is exact up to half as many labels again. More are projected on this many
            inducing points.

    Examples:
        >>> import labelworth as lw
        >>> from labelworth.models import Gaussian
        >>> rows = [[0.0], [0.2], [0.8], [1.0]]
        >>> learner = lw.Learner(rows, "table", ["low", "high"], model=Gaussian(noise=0.1))
        >>> learner.teach(0, "low")
        >>> learner.teach(3, "high")
        >>> learner.predict([[0.1], [0.9]])
        ['low', 'high']
    """

    noise: float | None = None
    basis: int = 2000

    uses_names = scales_up = True
    answers = ("one", "several", "number")

    def __post_init__(self) -> None:
        if self.noise is not None and not (
            isinstance(self.noise, Real) and 1e-3 <= self.noise < np.inf
        ):
            raise InputError(f"noise must be at least 0.001, or None to learn it: {self.noise!r}")
        if not isinstance(self.basis, Integral) or self.basis < 10:
            raise InputError(f"basis must be a whole number of at least 10, not {self.basis!r}")

    def build(self, inputs: ModelInputs) -> GaussianProcess:
        kernel = make_kernel(inputs)
        if inputs.task.answer == "several":
            return GPMultiLabel(kernel, self.noise, self.basis, inputs.descriptions)
        head = GPClassifier if inputs.task.classes else GPRegressor
        return head(kernel, self.noise, self.basis)


@dataclass(frozen=True)
class GaussianSearch(Gaussian):
    """What `Gaussian` becomes under `goal="find"`. `wanted` is the position of that class."""

    wanted: int = 0

    def build(self, inputs: ModelInputs) -> GPSearch:
        kernel = make_kernel(inputs, search=True)
        # A name such as "include" says nothing of the items, but a description does.
        name = inputs.task.labels[self.wanted]
        described = bool((inputs.descriptions or {}).get(name, "").strip())
        return GPSearch(kernel, self.noise, self.basis, wanted=self.wanted, described=described)
