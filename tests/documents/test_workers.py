import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.documents import worker_jobs as jobs
from warmgate.core.units import MB
from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.pool import Workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")


@pytest.fixture
async def new_workers():
    made = []

    def make(count=1, seconds=60, memory=256 * MB, preloaded=(), **options):
        made.append(Workers(count, seconds, memory, preloaded=preloaded, **options))
        return made[-1]

    yield make
    for each in made:
        await each.close()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def until(condition):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("It never happened.")


async def pid_in(path):
    await until(lambda: path.exists() and path.read_text())
    return int(path.read_text())


async def test_a_worker_is_another_process_of_low_priority_and_is_reused(new_workers):
    workers = new_workers(count=2)
    workers.warm()
    pid = await workers.run(os.getpid)
    assert os.getpid() != pid == await workers.run(os.getpid)
    assert await workers.run(os.nice, 0) == min(os.nice(0) + 10, 19)
    assert await workers.run(os.sched_getscheduler, 0) == os.SCHED_BATCH, "an idle one starves on busy cores"


async def test_large_arguments_and_results_survive_a_job_that_prints(new_workers):
    data = os.urandom(8 * MB)
    assert await new_workers().run(jobs.echo_loudly, data) == data


async def test_modules_are_preloaded(new_workers):
    assert await new_workers(preloaded=["colorsys"]).run(jobs.is_imported, "colorsys")


async def test_many_jobs_share_the_allowed_workers(new_workers):
    workers = new_workers(count=2)
    assert len(set(await asyncio.gather(*(workers.run(os.getpid) for _ in range(20))))) == 2


async def test_a_refusal_comes_through_and_spares_the_worker(new_workers):
    workers = new_workers()
    pid = await workers.run(os.getpid)
    with pytest.raises(DocumentError) as caught:
        await workers.run(jobs.refuse)
    assert (caught.value.code, caught.value.message) == ("unsupported_file", "不支持")
    assert await workers.run(os.getpid) == pid


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ((os.abort,), "crashed .signal 6"),
        ((os._exit, 3), "exit status 3"),
        ((bytearray, 512 * MB), "needs more than the memory limit of 256 MB"),
        ((int, "private words"), "failed with ValueError"),
    ],
)
async def test_a_failure_names_its_cause_and_the_next_job_runs(new_workers, caplog, job, cause):
    workers = new_workers()
    with pytest.raises(DocumentError, match=cause) as caught:
        await workers.run(*job)
    assert "private" not in caught.value.message + caplog.text
    assert await workers.run(abs, -1) == 1


async def test_a_job_past_the_time_limit_is_killed(new_workers):
    workers = new_workers(seconds=1)
    pid = await workers.run(os.getpid)
    with pytest.raises(DocumentError, match="time limit of 1 s"):
        await workers.run(time.sleep, 60)
    await until(lambda: not is_running(pid))


async def test_cancelling_kills_that_worker_alone(new_workers, tmp_path):
    workers = new_workers(count=2)
    first, second = (asyncio.create_task(workers.run(jobs.hold, tmp_path / name)) for name in "ab")
    first_pid, second_pid = await pid_in(tmp_path / "a"), await pid_in(tmp_path / "b")
    first.cancel()
    await until(lambda: not is_running(first_pid))
    (tmp_path / "b").unlink()
    assert await second == second_pid


async def test_cancelling_while_a_worker_starts(new_workers):
    workers = new_workers()
    job = asyncio.create_task(workers.run(abs, -1))
    await asyncio.sleep(0)
    job.cancel()
    assert await workers.run(abs, -2) == 2


async def test_an_idle_worker_ends(new_workers):
    workers = new_workers(idle_seconds=0.05)
    pid = await workers.run(os.getpid)
    await until(lambda: not is_running(pid))
    assert await workers.run(os.getpid) != pid


async def test_a_worker_that_died_idle_fails_no_job(new_workers):
    workers = new_workers()
    pid = await workers.run(os.getpid)
    os.kill(pid, signal.SIGKILL)
    await asyncio.to_thread(os.waitid, os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert await workers.run(os.getpid) != pid


async def test_closing_fails_running_and_waiting_jobs(new_workers, tmp_path):
    workers = new_workers()
    both = asyncio.gather(*(workers.run(jobs.hold, tmp_path / "a") for _ in "ab"), return_exceptions=True)
    pid = await pid_in(tmp_path / "a")
    await workers.close()
    assert not is_running(pid)
    assert [each.message for each in await both] == ["The gateway is shutting down."] * 2


async def test_a_worker_that_cannot_start_names_the_cause(new_workers, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with pytest.raises(DocumentError, match="could not start: No such file"):
        await new_workers().run(abs, -1)


async def test_a_busy_worker_dies_with_its_parent(tmp_path):
    command = [sys.executable, "-m", jobs.__name__, tmp_path / "a"]
    with await asyncio.to_thread(subprocess.Popen, command, cwd=Path(__file__).parents[2]) as parent:
        try:
            pid = await pid_in(tmp_path / "a")
        finally:
            parent.kill()
    await until(lambda: not is_running(pid))


async def test_a_worker_does_not_import_what_only_the_gateway_needs():
    workers = Workers(1, 60, 1024 * MB)
    try:
        loaded = await workers.run(eval, "list(__import__('sys').modules)")
    finally:
        await workers.close()
    assert "warmgate.documents.jobs" in loaded
    assert not {"asyncio", "warmgate.documents.library"} & set(loaded)
