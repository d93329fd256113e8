"""The constants that shape the Gaussian process's predictions and choices."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class GPConstants:
    """Set by trial. `python -m benchmarks.fit_gp NAME VALUE...` compares other values.

    The hyperparameters' grids are in `hyperparameters`, and the link's priors in `calibration`.
    """

    reach: float = 0.7
    """The fraction of its full shift by which a label is expected to move the logits. It corrects
    the winner's curse: the largest of many estimated effects tends to be an overestimate."""

    # The kernel.
    constant_variance: float = 0.05
    """The prior variance that all items share, which expresses how common each class is."""
    landmarks: int = 3000
    """A pool of up to this size keeps its Gram matrix. A larger one is sampled for the graph."""
    min_spectral_items: int = 50
    """A smaller pool gets no graph or LSA coordinates."""
    neighbours: int = 10
    eigenvectors: int = 96
    diffusion_steps: tuple[int, ...] = (5, 20, 80)
    """Random walks of these lengths count equally, so that clusters of several sizes are seen."""
    lsa_components: int = 64

    # The hyperparameters.
    max_evidence_labels: int = 400
    """The marginal likelihood is computed on at most this many labels."""
    grid_precision: float = 1.0
    """The log prior falls by this times the squared number of grid steps from its centre."""
    noise_exponent: float = 1 / 3
    """With an encoder, the noise moves from its default by this power of the fitted ratio."""
    zero_shot_boost: float = 1.5
    zero_shot_half_life: float = 2.0
    """The fitted zero-shot weight is boosted at first, and halved at this many labels a class."""

    min_second_encoder_labels: int = 36
    """From this many labels on, the second encoder is fetched and tried on the labelled items."""
    second_encoder_sample: int = 200
    """The items of the pool on which its vectors are standardised."""

    # The columns' weights.
    min_column_labels: int = 19
    importance_powers: tuple[float, ...] = (0.5, 1.0, 1.5, 2.0)
    """A column's weight is one of these powers of its importance, or else all are equal."""
    column_standard_errors: float = 1.0
    """By how many standard errors other weights or another form must beat the pool's own."""

    # The inducing-point approximation.
    max_cells: int = 120_000_000
    """The pool's size times the basis's, to which memory is proportional."""
    projection_interval: int = 256
    """Labels are projected on the inducing points again each time this many have been added."""
    projection_noise: float = 0.1
    """About what the approximation adds to a label's noise."""
    ridge_penalty: float = 0.5
    """Of the residual ridge regression, relative to a vector's mean squared length."""
    ridge_steps: int = 12

    # The zero-shot prior.
    prototype_rounds: int = 6
    prototype_pull: float = 1.5
    """The weight of a prototype's items, where that of the label's text is one."""
    assignment_scale: float = 24.0
    """From similarity to logits, when items are softly assigned to prototypes."""
    mean_scale: float = 10.0
    """The same, for the prior mean."""
    mean_weights: tuple[float, float] = (0.7, 0.3)
    """In the prior mean: of the softmax, and of the similarity itself."""
    similarity_range: tuple[float, float] = (0.15, 0.45)
    min_zero_shot_weight: float = 0.2
    """The first zero-shot weight rises from this to one, as the mean similarity of items to their
    nearest label crosses `similarity_range`."""
    mention_sds: float = 3.0
    """A text this many deviations more similar to a label than usual counts as mentioning it."""

    # The heads.
    labels_per_item: float = 1.5
    """For multi-label: how many labels an item is expected to have."""
    search_base_rate: float = 0.02
    """The expected share of wanted items. `benchmarks.savings_finding --set` tries others."""
    search_encoder_block: tuple[float, float, float] = (0.4, 1.0, 0.25)
    """Its weight, sharpness and spectral share. With a linear term, each rejected record would
    count against its whole topic, though studies are often wanted for their design."""
    search_ngram_weights: tuple[float, float, float] = (0.7, 0.05, 0.25)
    """Of words, bigrams and character n-grams. Only words come from the whole of a long text."""


GP = GPConstants()
