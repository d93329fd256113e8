"""Commands that need a model of noisy answers do not train again until something changes."""

import shutil

import pytest

from labelworth.project import learners, result_cache
from labelworth.project.ledger import Answer
from tests.project.samples import edit, make_project, truth


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(result_cache, "MIN_POOL", 0)
    options = {"goal": "labels", "embeddings": "none", "pay": "item:1"}
    with make_project(tmp_path / "p", count=30, labelled=25, existing="noisy", **options) as made:
        yield made


@pytest.fixture
def outputs(project, run, tmp_path, monkeypatch):
    """What the three commands give, and how many of them trained a model."""
    built, build = [], learners.build_learner
    monkeypatch.setattr(
        learners, "build_learner", lambda *x, **y: built.append(x) or build(*x, **y)
    )

    def found():
        built.clear()
        run("export", project.path, "--final", "-o", tmp_path / "final.csv")
        printed = [run(name, project.path, "--json") for name in ("next", "status")]
        return [*printed, (tmp_path / "final.csv").read_text()], len(built)

    return found


def test_nothing_is_trained_again_unless_the_cache_is_damaged(project, outputs):
    first, trained = outputs()
    assert trained == 3 and outputs() == (first, 0)
    for path in (project.path / "cache").glob("*.result"):
        path.write_text(path.read_text().replace("1", "2"))
    assert outputs() == (first, 3)


@pytest.mark.parametrize("change", ["label", "settings", "lease", "draw"])
def test_a_change_is_never_missed(project, outputs, change):
    best = outputs()[0][0][0]["index"]
    if change == "label":
        project.ledger.record(
            Answer(best, "ann", truth("text", project.entry(best).record), "python")
        )
    elif change == "settings":
        edit(project, "item:1", "item:2")
    elif change == "lease":
        project.ledger.reserve(best, "someone", "ann", 1, 600)
    else:
        project.audit().draw(2)
    after, trained = outputs()
    shutil.rmtree(project.path / "cache")
    assert trained == 3 and outputs() == (after, 3)
