"""`labelworth encode`: fetch a project's encoder and encode every item, ahead of the labelling."""

from __future__ import annotations

import argparse
from pathlib import Path

from labelworth.cli.options import say
from labelworth.cluster import connected
from labelworth.errors import InputError, StorageError
from labelworth.project import Project
from labelworth.project.images import REMEDY, unreadable_images
from labelworth.project.tuned_encoder import TuningFolder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With the setting tune_encoder, it also tunes the encoder if that is due. It may be "
        "interrupted, and carries on where it stopped."
    )
    parser.add_argument("project", type=Path, metavar="PROJECT", help="the project folder")
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to encode on")


def run(arguments: argparse.Namespace) -> None:
    from labelworth.project.encoder import open_encoder, pin_encoder, wants_encoder

    with Project(arguments.project) as project, connected(arguments.cluster) as cluster:
        if not wants_encoder(project.config):
            raise InputError(
                f"{arguments.project} uses no encoder; for texts, words and images, set "
                'embeddings = "auto" in project.toml'
            )
        items = project.store.items.for_learner()
        encoder = open_encoder(project.path, project.settings, project.task, items, tuned=False)
        for line in pin_encoder(project.config):
            say(line)
        if encoder is not None and project.settings.tune_encoder:
            _tune(project)
            encoder = TuningFolder(project.path, project.settings).apply(encoder, project.task)
        if encoder is not None:
            if not encoder.fill(project.task.to_encode(items), cluster):
                raise StorageError(f"the vectors cannot be written to {project.path / 'cache'}")
            if encoder.second is not None:
                encoder.second.download()
            if encoder.spec.images and not encoder.holds(items):
                problems = "; ".join(unreadable_images(project.store)[:5])
                raise InputError(f"some images have no vectors: {problems}. {REMEDY}")
            say(f"Every item has its vectors: {len(items):,} in all.")


def _tune(project: Project) -> None:
    from labelworth.fine_tuning.base_model import to_stderr
    from labelworth.project.tuning_job import tune_if_due

    done = tune_if_due(project.config, to_stderr)
    say("The encoder is tuned on the labels." if done else "No tuning is due yet.")
