"""Results that need a model of many noisy answers, kept until anything that they rest on changes.

It is only a cache: a file that is missing, damaged or outdated costs the time to compute it again.
"""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from labelworth.errors import LabelworthError
from labelworth.formats.files import write_texts
from labelworth.project.config import Service
from labelworth.project.store import CACHE_FOLDER

MIN_POOL = 1000
"""A smaller pool is trained in about the time that the program takes to start."""


class ResultCache(Service):
    """Keeps the latest result of each name, in the project's cache folder."""

    def fetch(
        self,
        name: str,
        arguments: object,
        compute: Callable[[], Any],
        keep: Callable[[Any], bool] = lambda _: True,
    ) -> Any:
        """What `compute` returns, which must be JSON values, for those `arguments`.

        A result is not kept if it came with a warning, such as that an encoder was missing.
        """
        own_model = self.config.model is not None
        if own_model or len(self.items) < MIN_POOL or not self.log.noisy_sources():
            return compute()
        path, key = self.config.path / CACHE_FOLDER / f"{name}.result", self._key(arguments)
        with suppress(OSError, ValueError):
            digest, _, body = path.read_text("utf-8").partition("\n")
            if digest == _digest(key, body):
                return json.loads(body)
        with warnings.catch_warnings(record=True) as warned:
            result = compute()
        for each in warned:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        if not warned and keep(result) and key == self._key(arguments):
            body = json.dumps(result)
            with suppress(OSError, LabelworthError):
                path.parent.mkdir(exist_ok=True)
                write_texts(path, [f"{_digest(key, body)}\n{body}"])
        return result

    def _key(self, arguments: object) -> str:
        settings, package = self.settings, Path(__file__).parents[1]
        names = [settings.test_file, settings.embeddings, settings.encoder]
        names += settings.utility.files if settings.utility else []
        names += [settings.targets.file] if settings.targets else []
        inputs = [self.config.path / name for name in names if name]
        code = [*package.rglob("*.py"), *package.glob("_core.*")]
        files = [
            *inputs,
            *(each for path in inputs if path.is_dir() for each in path.rglob("*")),
            *code,
        ]
        stamps = [(str(x), x.stat().st_mtime_ns, x.stat().st_size) for x in files if x.is_file()]
        return repr((arguments, self.config.settings_text, self.store.stamp(), sorted(stamps)))


def _digest(key: str, body: str) -> str:
    return hashlib.sha256(f"{key}\n{body}".encode()).hexdigest()
