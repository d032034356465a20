"""A real Dask scheduler and two worker processes, on this machine alone."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from commands import paratope

from paratope import SymbolicRegressor
from paratope.report.formula_summary import summarise

distributed = pytest.importorskip("distributed")
EFFORT = 0.02


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-2, 2, (300, 4)), columns=[*"abcd"])
    return table.assign(y=table.eval("sin(3*a*b) + c*exp(cos(5*d))") + rng.normal(0, 0.1, 300))


@pytest.fixture(scope="module")
def local(table):
    return SymbolicRegressor(effort=EFFORT, random_state=0).fit(table[[*"abcd"]], table.y)


@pytest.fixture(scope="module")
def client(local):
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **place, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.amm.stop()  # Else the clock decides how many copies of the rows there are.
        yield client


def test_the_command_line_gets_the_local_formula_from_a_cluster(client, table, local):
    arguments = "--scheduler", client.scheduler.address, "--effort", EFFORT, "--json"
    result = paratope("fit", "-", *arguments, stdin=table.to_csv(index=False).encode()).json
    assert result["front"] == summarise(local.model_).facts["front"]
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


class Forgetful:
    """The client, but in mid-run one worker alone holds the rows, and it closes."""

    def __init__(self, client):
        self.client, self.rows, self.turns, self.futures = client, [], 0, []
        self.nthreads = client.nthreads

    def scatter(self, *arguments, **options):
        self.rows.append(self.client.scatter(*arguments, **options))
        return self.rows[-1]

    def submit(self, *arguments, **options):
        self.turns += bool(self.rows)
        if self.turns == 5:
            distributed.wait(self.futures)  # A turn under way would fetch another copy.
            self.client.replicate(self.rows, n=1)  # as the memory manager does every 2 s
            (holders,) = self.client.who_has(self.rows).values()
            self.client.restart_workers(list(holders))
        self.futures.append(self.client.submit(*arguments, **options))
        return self.futures[-1]


def test_losing_the_last_copy_of_the_rows_changes_nothing(client, table, local):
    forgetful = Forgetful(client)
    model = SymbolicRegressor(effort=EFFORT, random_state=0)
    model.fit(table[[*"abcd"]], table.y, executor=forgetful)
    assert len(forgetful.rows) == 2
    assert model.model_.front_rows() == local.model_.front_rows()


class Saboteur:
    """The client, but it counts what is sent, and kills a worker in the middle of the run."""

    def __init__(self, client):
        self.client, self.scattered, self.tasks = client, 0, 0
        self.victim = next(iter(client.run(os.getpid).values()))

    def nthreads(self):
        return self.client.nthreads()

    def scatter(self, *arguments, **options):
        self.scattered += 1
        return self.client.scatter(*arguments, **options)

    def submit(self, *arguments, **options):
        future = self.client.submit(*arguments, **options)
        self.tasks += self.scattered  # Those before the rows are sent only compile.
        if self.tasks == 7:
            os.kill(self.victim, signal.SIGKILL)
        return future


def test_losing_a_worker_changes_nothing(client, table, local):
    saboteur = Saboteur(client)
    model = SymbolicRegressor(effort=EFFORT, random_state=0)
    model.fit(table[[*"abcd"]], table.y, executor=saboteur)
    assert saboteur.tasks > 10
    assert saboteur.scattered == 1
    assert model.model_.front_rows() == local.model_.front_rows()


class Queued:
    """The client, but in mid-run its only worker leaves, and the next is long in coming."""

    def __init__(self, client, wait):
        self.client, self.turns, self.nthreads = client, 0, client.nthreads
        self.scatter, self.arrival = (
            client.scatter,
            threading.Timer(wait, client.cluster.scale, [1]),
        )

    def submit(self, *arguments, **options):
        self.turns += "workers" in options
        if self.turns == 3 and "workers" in options:
            self.client.cluster.scale(0)
            self.client.cluster.sync(self.client.cluster._correct_state)
            self.arrival.start()
        return self.client.submit(*arguments, **options)


def test_a_search_waits_for_a_worker_beyond_the_clients_timeout(table, local):
    place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **place, **quiet) as cluster,
        distributed.Client(cluster, timeout=3, set_as_default=False) as client,
    ):
        queued, model = Queued(client, wait=7), SymbolicRegressor(effort=EFFORT, random_state=0)
        try:
            model.fit(table[[*"abcd"]], table.y, executor=queued)
        finally:
            queued.arrival.cancel()
    assert queued.turns > 3
    assert model.model_.front_rows() == local.model_.front_rows()
