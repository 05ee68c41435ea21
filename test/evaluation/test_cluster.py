"""A real Dask scheduler and two workers, on loopback."""

import json
import shutil
import sys
import time
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pytest

from biped_adapt.evaluation import cluster
from biped_adapt.evaluation.exploration import Exploration, explore
from biped_adapt.evaluation.workers import run_jobs
from biped_adapt.robot.profile import load_profile
from test.helpers import call_cli, edited_strider, running

DASK = [sys.executable, "-m", "dask"]
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """The scheduler's address, and the workers' processes."""
    contact = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(running([*DASK, "scheduler", *QUIET, "--port", "0", "--scheduler-file", contact]))
        worker = [*DASK, "worker", *QUIET, "--no-nanny", "--nthreads", "1", "--scheduler-file", contact]
        workers = [stack.enter_context(running(worker)) for _ in range(2)]
        for _ in range(1200):
            if contact.exists() and contact.read_text().endswith("}"):
                break
            time.sleep(0.1)
        yield json.loads(contact.read_text())["address"], workers


@pytest.mark.slow
def test_bench_on_a_cluster_writes_what_a_local_run_does(pool, tmp_path):
    (tmp_path / "suite.yaml").write_text("{duration_s: 3, score_from_s: 1, scenarios: {a: {encoder_offset_rad: 0.03}}}")
    bench = [
        "bench",
        "--robot",
        "strider",
        "--suite",
        tmp_path / "suite.yaml",
        "--methods",
        "pi,both",
        "--scripts",
        "a",
    ]
    assert call_cli(*bench, "--out", tmp_path / "near", "--workers", 1) == 0
    assert call_cli(*bench, "--out", tmp_path / "far", "--cluster", pool[0]) == 0
    assert (tmp_path / "far/runs.csv").read_text() == (tmp_path / "near/runs.csv").read_text()


@pytest.mark.slow
def test_the_walks_of_prepare_survive_a_lost_worker(pool, strider, models):
    jobs = [Exploration(strider, 1.0, 0.1, models=models, seed=(seed,), robots=2) for seed in range(8)]
    with cluster.connect(pool[0]) as connected:
        connected._client.wait_for_workers(2, timeout=120)
        results = run_jobs(explore, jobs, connected)
        traces = [next(results)]
        pool[1][0].kill()
        traces += results
    np.testing.assert_equal(traces, list(run_jobs(explore, jobs, 1)))


def test_a_worker_needs_none_of_the_clients_files(tmp_path, strider):
    shutil.copy(strider.description_path, tmp_path / "robot.urdf")
    profile = load_profile(edited_strider(tmp_path, str(strider.description_path), "robot.urdf"))
    job, packed, files = Exploration(profile, 0.2, 0.1), BytesIO(), {}
    cluster._Packer(packed, files).dump((explore, job))
    expected = explore(job)
    shutil.rmtree(tmp_path)
    np.testing.assert_equal(cluster._run_packed(cluster.__version__, files, packed.getvalue()), expected)
