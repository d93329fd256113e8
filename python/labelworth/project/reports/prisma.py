"""Counting a literature review's records for PRISMA, from the log. No model is trained."""

from __future__ import annotations

from collections import Counter

from labelworth.evaluation.prisma import ReviewCounts
from labelworth.project.config import ProjectConfig
from labelworth.project.screening import Screening


def _model(config: ProjectConfig) -> str:
    from labelworth.features.encoders.defaults import split_pin
    from labelworth.project.encoder import names_array, wants_encoder

    settings = config.settings
    if settings.strategy == "random":
        return ""
    name = (settings.model or config.task.default_model) if config.model is None else config.model
    kind = name if isinstance(name, str) else type(name).__name__
    model = "a Gaussian process" if kind.lower() == "gaussian" else f"the model {kind}"
    if names_array(settings):
        return f"{model} on the vectors in {settings.embeddings}"
    features = "word and character n-grams"
    if wants_encoder(config) and settings.encoder:
        encoder, revision = split_pin(settings.encoder)
        features += f" and the text encoder {encoder}"
        features += f" (revision {revision:.8})" if revision else ""
    return f"{model} on {features}"


def review_counts(config: ProjectConfig) -> ReviewCounts | None:
    """`None` unless the project is a literature review."""
    from importlib.metadata import version

    store, screening = config.store, Screening(config)
    if not screening.applies:
        return None
    with store.reading():
        records = {item: x for item, x in screening.records().items() if x.decision}
        originals, matched = store.copies.originals(), store.copies.deduplication()
        sources = matched.sources if matched else store.items.count_by_file()
        came_up = [originals.get(item, item) for _, item, _ in store.log.turns((0, 0, 0))][::-1]
    # Decisions that came in with the files were made before any in the project.
    before = sorted(records.keys() - set(came_up))
    order = [item for item in dict.fromkeys([*before, *came_up]) if item in records]
    kept = [one for one in records.values() if one.decision != "exclude"]
    twice = [one for one in records.values() if len(one.by_screener) > 1]
    reasons = Counter(one.reasons[0] for one in records.values() if one.reasons)
    return ReviewCounts(
        sources=sources,
        duplicates=store.copies.count_later(),
        screened=len(records),
        excluded=len(records) - len(kept),
        reasons=dict(reasons.most_common()),
        kept=len(kept),
        maybe=sum(one.decision == "maybe" for one in kept),
        disputed=sum(one.disputed for one in kept),
        known=sum(one.known for one in kept),
        screeners=len({who for one in records.values() for who in one.by_screener}),
        screened_twice=len(twice),
        resolved=sum(
            one.reviewed and len({x == "exclude" for x in one.by_screener.values()}) > 1
            for one in twice
        ),
        finds=[n for n, item in enumerate(order, 1) if records[item].decision != "exclude"],
        version=version("labelworth"),
        model=_model(config),
        suggestions=config.settings.suggestions,
        matched=matched is not None,
    )
