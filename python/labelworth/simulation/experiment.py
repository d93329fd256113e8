"""`simulate`: every arm, under every pay model, utility and seed."""

from __future__ import annotations

import io
import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any, Literal

import numpy as np
from rich.console import Console

from labelworth.alignment import by_item
from labelworth.cluster import connected
from labelworth.errors import InputError, listing
from labelworth.evaluation.recall import check_recall_target
from labelworth.evaluation.scoring import check_target
from labelworth.features.label_texts import check_descriptions
from labelworth.goals import goal_class, make_goal
from labelworth.learner import Learner
from labelworth.learner.checks import check_amount
from labelworth.learner.custom_strategy import Scores
from labelworth.models import config_for, default_embeddings
from labelworth.pay import Pay, PerItem
from labelworth.simulation import report
from labelworth.simulation.arms import Arm, named_models, named_strategies, source_policies
from labelworth.simulation.dataset import GoldSet, checked_dataset, with_answers, without_overlap
from labelworth.simulation.results import Scenario, Summary
from labelworth.simulation.runner import run_all
from labelworth.simulation.runs import Run, RunConfig
from labelworth.simulation.vectors import prepare, share, takes
from labelworth.sources.source import Source, check_sources
from labelworth.strategies import suits
from labelworth.tasks import task_type
from labelworth.tasks.base import Label
from labelworth.tasks.scale import Scale
from labelworth.text.display import printable
from labelworth.utility import Name, Utility, check_names

_DEFAULT_STRATEGIES = ("evsi", "margin-per-cost", "random")
_DEFAULT_ITEMS = 250
"""The default budget buys this many average items, or half of the pool if that is fewer."""
_DEFAULT_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)
"""With sources, the default budgets buy these shares of the pool from the most expensive one."""


@dataclass(frozen=True)
class Simulation(Summary):
    """The result of `simulate`. Print it for its tables.

    Attributes:
        comparisons: For each utility and pay model, the strategies' `outcomes`, best first.
        mixes: If sources were given, what each policy bought with each budget, and its score.
        notes: What was changed or assumed in the data.
    """

    scenarios: list[Scenario] = field(repr=False)

    @property
    def runs(self) -> list[Run]:
        """Every run, with its `purchases` and the `points` of its learning curve."""
        return [run for each in self.scenarios for runs in each.runs.values() for run in runs]

    def to_html(self) -> str:
        """The report as one HTML page, which needs no other file and no network."""
        return report.html_page(self)

    def show(self, console: Console) -> None:
        """Print the tables and learning curves on a Rich console."""
        report.show(self, console)

    def __str__(self) -> str:
        text = io.StringIO()
        report.show(self, Console(file=text, width=100, force_jupyter=False), charts=False)
        return "\n".join([*map(printable, self.notes), text.getvalue().rstrip()])

    def __repr__(self) -> str:
        return f"<Simulation {self.task}: {len(self.runs)} runs, scored by {self.metric}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's style does not reach the notebook.
        return f'<iframe srcdoc="{escape(self.to_html())}" width="100%" height="800"></iframe>'


def simulate(
    items: Any,
    gold: Sequence[Label],
    task: str,
    labels: Sequence[Name] | Scale | None = None,
    *,
    answer: str = "one",
    test: tuple[Any, Sequence[Label]] | None = None,
    strategies: str | Scores | Sequence[str | Scores] | Mapping[str, str | Scores] | None = None,
    pay: Pay | Sequence[Pay] | None = None,
    budget: float | Sequence[float] | None = None,
    utility: Utility | Mapping[str, Utility] | None = None,
    uses: float | None = None,
    seeds: int | Iterable[int] = 5,
    noise: float = 0.0,
    target: float | None = None,
    metric: str | None = None,
    rounds: int = 40,
    batch: int | None = None,
    pool: int | None = None,
    unit: Literal["item", "word"] = "item",
    model: Any = None,
    embeddings: Any = None,
    descriptions: Mapping[Name, str] | None = None,
    sources: Mapping[str, Source] | None = None,
    answers: Iterable[Sequence[Any]] = (),
    goal: str = "model",
    wanted: Name | None = None,
    audit: int | None = None,
    fine_tune: bool | str | os.PathLike[str] = False,
    overlap: str = "check",
    name: str = "",
    jobs: int = 1,
    cluster: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    notify: Callable[[str], None] | None = None,
) -> Simulation:
    """Simulate active learning on labelled data, to compare strategies before paying for labels.

    Each run hides the labels, lets an ordinary `Learner` buy them back in rounds, and scores the
    model after each round.

    Args:
        items: The `n_items` items, as for `Learner`.
        gold: The true label of each item, of length `n_items`.
        task: `"text"`, `"table"`, `"image"`, `"tagging"` or `"spans"`.
        labels: The class names, or a `Scale` for numbers. By default, those in the data.
        answer: `"one"`, `"several"` (multi-label) or `"number"` (regression).
        test: `(items, labels)` to score on. By default each seed holds out a third.
        strategies: Names or your own functions, or a dict of them by name. By default `evsi`,
            `margin-per-cost` (for numbers, `uncertainty-per-cost`) and `random`.
        pay: One pay model or several. By default one for each item.
        budget: One amount for all pay models, or one for each. With `sources`, the budgets at
            which to compare the policies.
        utility: One, or several by name. Net benefit needs it in money, and `uses`.
        uses: How many decisions the finished model will make.
        seeds: How many (from 0), or which.
        noise: The probability that a bought label is wrong. Test labels are never changed.
        target: The score whose cost is wanted; by default the final score of `random`.
        metric: `"accuracy"`, `"utility"`, `"f1"` or, for numbers, `"r2"`; by default the one
            that fits the arguments.
        rounds: Into how many shares the budget is split. The model is trained after each.
        batch: Train after this many labels instead.
        pool: Draw at most this many items for each seed.
        unit: `"word"` asks for single words of a sentence.
        model: As for `Learner`, or a dict of several by name, each run with every strategy.
        embeddings: As for `Learner`. An array has shape `(n_items + n_test_items, n_dimensions)`.
        descriptions: What some labels mean, as for `Learner`.
        sources: Who can answer, as for `Learner`. The result's `mixes` then compare EVSI's choice
            of sources with fixed policies.
        answers: The sources' recorded answers, each as the arguments of `Learner.observe`. A
            source without any errs at random, at its stated accuracy.
        goal: `"labels"` scores the pool's own final labels, and needs `sources`. `"find"` scores
            the recall of the class `wanted` in the pool, whose `target` is 0.95 by default.
        wanted: The class to find.
        audit: End each run with an audit of this many items, to see how narrow it would be.
        fine_tune: End each run by fine-tuning a transformer on its labels, and score that too:
            `True`, or the `model` of `labelworth.fine_tune`. It needs the `torch` extra.
        overlap: What to do with pool items that are also test items: `"drop"` or `"keep"` them.
            By default a few are dropped, and more than a tenth of the test set is refused.
        name: What reports call the data.
        jobs: How many processes to use, or -1 for one on each core.
        cluster: The address of a Dask scheduler to use instead.
        folder: Where to keep finished runs, so that the same call resumes from them. Those of
            your own strategies and `Own` models are not kept, since their code may change.
        progress: Called with the runs finished and their total, at the start and after each.
        notify: Called before any run with each of the result's `notes`.

    Returns:
        The runs, and their summary over seeds.

    Raises:
        InputError: Before any run starts, if the data or an argument is wrong.

    Examples:
        >>> import labelworth as lw
        >>> rows = [[x] for x in range(60)]
        >>> gold = ["low"] * 30 + ["high"] * 30
        >>> result = lw.simulate(
        ...     rows, gold, "table", strategies=["evsi", "random"], budget=8, rounds=2, seeds=2
        ... )
        >>> result
        <Simulation table: 4 runs, scored by accuracy>
        >>> [point.spent for point in result.runs[0].points]
        [0.0, 4.0, 8.0]
        >>> sorted(outcome.strategy for outcome in result.comparisons[0].outcomes)
        ['evsi', 'random']
    """
    seed_list, utilities, models = _seeds(seeds), _utilities(utility), named_models(model)
    if pool is not None:
        check_amount("pool", pool, whole=True, least=1)
    if not isinstance(jobs, int) or (jobs < 1 and jobs != -1):
        raise InputError(f"jobs must be one or more, or -1 for every core, not {jobs!r}")
    if labels is None and (first := next(iter(utilities.values()))):
        labels = task_type(task, answer).label_type.classes_from(first.classes)
    data = replace(checked_dataset(task, items, gold, test, labels, answer), name=name)
    embeddings = default_embeddings(embeddings, data.make_task())
    shared = share(by_item("embeddings", embeddings, items), data, model)
    checker = data.make_task()
    base = RunConfig(
        rounds=rounds,
        batch=batch,
        sources=None if sources is None else check_sources(sources),
        noise=noise,
        goal=goal,
        wanted=wanted,
        uses=uses,
        unit=unit,
        descriptions=descriptions,
        audit=audit,
    )

    if sources is not None:
        _refuse(
            "a replay of sources",
            {
                "strategies": strategies,
                "pay": pay,
                "noise": noise or None,
                "target": target,
                "batch": batch,
                "audit": audit,
                "fine_tune": fine_tune or None,
                "unit": None if unit == "item" else unit,
                "second utility": list(utilities)[1:] or None,
                "second model": list(models)[1:] or None,
            },
        )
    aim = make_goal(goal, wanted=wanted)
    aim.check(checker, sources=sources is not None)
    if aim.draws_sample:
        raise InputError(
            "a simulation scores a model's decisions or a search's recall, and the goal "
            f"{goal} delivers neither. To learn what an interval will cost, make the project and "
            "run `labelworth estimate PROJECT --width W`; to replay known labels, give them to "
            "the queries of a Learner"
        )
    if aim.tests_recall:
        unused = {"test": test, "utility": utility, "audit": audit, "metric": metric}
        _refuse(
            "a search is scored by its recall, so it", {**unused, "fine_tune": fine_tune or None}
        )
        metric, target = "recall", 0.95 if target is None else target
        check_recall_target(target, 0.95)
        base = replace(base, recall_target=target)
    else:
        metric = metric or (checker.usual_metric if utility is None else "utility")
        check_target(checker, metric, target)
    scores_pool = aim.delivers_labels or aim.tests_recall
    if sources is None and (answers != () or aim.delivers_labels):
        raise InputError("a goal and recorded answers need `sources`: say who can answer")
    if scores_pool and test is not None:
        raise InputError(f"goal={goal!r} is measured on the pool itself, so leave the test set out")
    ranges = {key: checker.metric_range(metric, checker.align(u)) for key, u in utilities.items()}

    data = with_answers(data, answers, base.sources or {})
    prices = _source_prices(data, base.sources or {})
    data, notes = (data, []) if scores_pool else without_overlap(data, overlap)
    notes += [
        f"{key} has no recorded answers, so it errs at random on {1 - source.accuracy:.0%}."
        for key, source in (base.sources or {}).items()
        if source.accuracy and key not in data.recorded
    ]
    splits = [
        (data if test or scores_pool else data.hold_out(s)).sample(pool, s) for s in seed_list
    ]
    pool_size = len(splits[0].gold)
    if aim.tests_recall and any(wanted not in split.gold for split in splits):
        raise InputError(f"no item of the pool is labelled {wanted!r}, so none is found")

    # An arm differs from the others in its model, and in its strategy or its order of sources.
    variants: dict[str, dict[str, Any]]
    if sources is None:
        if strategies is None:
            usual = [
                s if suits(s, checker) else "uncertainty-per-cost" for s in _DEFAULT_STRATEGIES
            ]
            strategies = aim.strategies or usual
        variants = {
            key: {"strategy": s} for key, s in named_strategies(strategies, checker).items()
        }
        spending = _pay_configs(base, data, pool_size, PerItem(1) if pay is None else pay, budget)
    else:
        variants = {key: {"source_order": order} for key, order in source_policies(prices).items()}
        spending = [replace(base, checkpoints=_checkpoints(budget, pool_size, prices))]
        models = {"": next(iter(models.values()))}
    arms = {
        Arm(title, model_name, variant.get("strategy") == "random"): variant
        | {"model": config, "embeddings": shared if takes(embeddings, config, checker) else None}
        for model_name, config in models.items()
        for title, variant in variants.items()
    }

    _check_learner(splits[0].sample(50, 0), base, models.values())
    if fine_tune:
        spending = _with_fine_tuning(spending, data, pool_size, fine_tune)
    if shared is not None:
        notes.append(f"The models use the vectors of {shared}.")
        prepare(shared, splits)
    datasets = {key: [replace(s, utility=u) for s in splits] for key, u in utilities.items()}
    settings = list(itertools.product(utilities, spending))
    work = [
        (split, replace(config, seed=seed, **changes))
        for (key, config), changes in itertools.product(settings, arms.values())
        for split, seed in zip(datasets[key], seed_list, strict=True)
    ]
    with connected(cluster) as workers:
        if notify is not None:
            for note in notes:
                notify(note)
        kept = None if folder is None else Path(folder)
        runs = iter(run_all(work, processes=jobs, cluster=workers, folder=kept, progress=progress))

    scenarios = [
        Scenario(
            config=config,
            utility=key,
            metric=metric,
            score_range=ranges[key],
            arms={arm.name: arm for arm in arms},
            runs={arm.name: [next(runs) for _ in seed_list] for arm in arms},
        )
        for key, config in settings
    ]
    paid_uses = None if utility is None else uses
    return Simulation(
        name=name,
        task=task,
        goal=goal,
        metric=metric,
        uses=paid_uses,
        pool_items=pool_size,
        test_items=len(splits[0].test_gold),
        seeds=seed_list,
        notes=notes,
        budgets=[b for config in spending for b in config.checkpoints or [config.budget or 0]],
        comparisons=[each.comparison(target, paid_uses) for each in scenarios if not sources],
        mixes=[mix for each in scenarios for mix in each.mixes()],
        scenarios=scenarios,
    )


def _refuse(subject: str, arguments: Mapping[str, object]) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{subject} takes no {name}")


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    chosen = list(range(seeds) if isinstance(seeds, int) else _as_list(seeds))
    if not chosen or not all(isinstance(s, (int, np.integer)) and s >= 0 for s in chosen):
        raise InputError(f"seeds must be a count, or whole numbers from 0 up, not {seeds!r}")
    return list(map(int, check_names("seeds", chosen)))


def _utilities(utility: Utility | Mapping[str, Utility] | None) -> dict[str, Utility | None]:
    if utility is None or isinstance(utility, Utility):
        return {"": utility}
    named = dict(utility) if isinstance(utility, Mapping) else {}
    if not named or not all(isinstance(each, Utility) for each in named.values()):
        raise InputError("utility must be a Utility, or a dict of them by name")
    return dict(named)


def _pay_configs(
    base: RunConfig,
    data: GoldSet,
    pool_size: int,
    pay: Pay | Sequence[Pay],
    budget: float | Sequence[float] | None,
) -> list[RunConfig]:
    """A configuration for each pay model, with its budget."""
    models = _as_list(pay)
    if not models or not all(isinstance(each, Pay) for each in models):
        raise InputError(f"pay must be PerItem, PerWord or PerHour, or a list of them, not {pay!r}")
    prices = [data.mean_price(each) for each in models]
    for each in models:
        if not each.rate:
            raise InputError(f"{each} never spends a budget; give a rate above zero")
    if budget is not None:
        budgets = _as_list(budget)
    elif goal_class(base.goal).tests_recall:
        budgets = [f"{pool_size * price:.9g}" for price in prices]
    else:
        count = min(_DEFAULT_ITEMS, math.ceil(pool_size / 2))
        budgets = [f"{count * price:.3g}" for price in prices]
    if len(budgets) not in (1, len(models)):
        raise InputError(
            f"give one budget, or one for each of the {len(models)} pay models, "
            f"not {listing(budgets)}"
        )
    pairs = zip(models, itertools.cycle(budgets))
    return [replace(base, pay=each, budget=float(amount)) for each, amount in pairs]


def _with_fine_tuning(
    configs: list[RunConfig], data: GoldSet, pool_size: int, given: bool | str | os.PathLike[str]
) -> list[RunConfig]:
    """The configurations with the model to fine-tune, which is checked and fetched now."""
    from labelworth.features.encoders.pytorch import runtime
    from labelworth.fine_tuning.base_model import BaseModel, check_task
    from labelworth.fine_tuning.examples import MIN_HELD_OUT, MIN_TRAINING

    if not isinstance(given, (bool, str, os.PathLike)):
        raise InputError(f"fine_tune must be True, or a model's name or folder, not {given!r:.60}")
    check_task(task := data.make_task())
    bought = min(pool_size, *((x.budget or 0) / data.mean_price(x.pay) for x in configs))
    if bought < MIN_TRAINING + MIN_HELD_OUT:
        raise InputError(
            f"fine-tuning needs {MIN_TRAINING + MIN_HELD_OUT} labelled items, and a run buys about "
            f"{bought:.0f}; raise the budget"
        )
    runtime.require("fine-tuning")
    base = BaseModel.choose(
        task, task.check(data.items), None if isinstance(given, bool) else given
    )
    return [replace(each, fine_tune=f"{base.name}@{base.revision}") for each in configs]


def _source_prices(data: GoldSet, sources: Mapping[str, Source]) -> dict[str, float]:
    prices = {name: data.mean_price(each.pay) for name, each in sources.items() if each.for_sale}
    if sources and (len(prices) < len(sources) or not any(prices.values())):
        raise InputError("every source must be for sale, and one must have a rate above zero")
    return prices


def _checkpoints(
    budget: float | Sequence[float] | None, pool_size: int, prices: Mapping[str, float]
) -> list[float]:
    given = [] if budget is None else _as_list(budget)
    return sorted({check_amount("budget", amount) for amount in given}) or [
        float(f"{part * pool_size * max(prices.values()):.3g}") for part in _DEFAULT_SHARES
    ]


def _check_learner(few: GoldSet, config: RunConfig, models: Iterable[Any]) -> None:
    """Make the learner's own checks now, so that their errors need not wait for a worker."""
    task = few.make_task()
    for model in models:
        config_for(model, task)
        Learner(
            few.items,
            few.task,
            few.labels,
            answer=few.answer,
            model=model if isinstance(model, str) else None,
            unit=config.unit,
            sources=config.sources,
            goal=config.goal,
            wanted=config.wanted,
        )
    if config.descriptions is not None:
        check_descriptions(config.descriptions, task.label_type.declared(task.labels))
