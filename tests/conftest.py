import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# The suite runs one process per core, so threaded BLAS would only fight itself.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# New projects and the demo take no encoder, unless a test asks for one.
os.environ["LABELWORTH_EMBEDDINGS"] = "none"
# A Dask worker's profiler calls `sys._current_frames`, which in early releases of Python 3.11
# deadlocks if a garbage collection falls within it (CPython's issue 106883).
os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    """No test reads or fills the cache or the state folder of whoever runs the suite."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELWORTH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("LABELWORTH_DATA")
    if not folder:
        pytest.skip("LABELWORTH_DATA is not set, so the real data sets cannot be found")
    return Path(folder)


def pytest_make_parametrize_id(val, argname):
    """Zip and gzip bytes hold the time, and parallel workers must agree on each test's name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def hub_model():
    """Fetches a model, and gives its name. Without a network the test is skipped, except in CI."""
    from labelworth.features.encoders.files import UnreachableError, locate

    def fetch(name):
        try:
            locate(name, None)
        except UnreachableError as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(str(error))
        return name

    return fetch


@pytest.fixture
def cluster():
    """A real Dask scheduler, which listens on loopback only and has no workers yet."""
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=0,
        processes=False,
        protocol="tcp://",
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as started:
        yield started


@pytest.fixture
def start_workers(cluster, tmp_path):
    """Starts workers as processes that can be killed, and gives them by name."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    command += ["--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}"]
    started = {}

    def start(count):
        started.update(
            {f"w{n}": subprocess.Popen([*command, f"--name=w{n}"]) for n in range(count)}
        )
        cluster.wait_for_workers(count, timeout=120)
        return started

    yield start
    for worker in started.values():
        worker.kill()
        worker.wait()
