import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import scenes
from support.daemon import RawClient, daemon

import tomolith as tl

RANDOM = np.random.default_rng(0)


def test_arrays_go_through_a_graph_and_a_reconstruction():
    a, b = RANDOM.random((2, 7, 6, 9), "f4")
    scan = tl.open_scan(a, angles=np.arange(7) * np.pi / 7, values="linear")
    with daemon():
        spectra = tl.run("[a, b ! average] ! subtract ! fft", {"a": a, "b": b}, remote="daemon.json")
        np.testing.assert_allclose(spectra, np.fft.fft(a - b.mean(0)), atol=1e-5)
        assert np.array_equal(
            tl.reconstruct(scan, center=4, remote="daemon.json"), tl.reconstruct(scan, center=4, device="cpu")
        )
        with pytest.raises(ValueError, match="runs no function"):
            tl.run("a ! f", {"a": a, "f": np.sqrt}, remote="daemon.json")
        with pytest.raises(ValueError, match="on the daemon.*nearest is flip"):
            tl.run("a ! flop", {"a": a}, remote="daemon.json")


def test_frames_of_changing_shapes_come_back_in_order():
    frames = [RANDOM.random(RANDOM.integers(1, 40, 2), "f4") for _ in range(60)]
    with daemon(), tl.RemoteJob("daemon.json", "input ! transpose") as job:
        for frame in frames:
            job.send(frame)
        assert all(np.array_equal(got, frame.T) for got, frame in zip(job.finish(), frames, strict=True))


def test_more_than_the_windows_hold_passes_before_any_result_is_taken():
    frames = np.arange(45, dtype="u2")[:, None, None] * np.ones((1, 1024, 1024), "u2")
    with daemon(), tl.RemoteJob("daemon.json", "input ! pass") as job:
        job.send(frames)
        assert [result[-1, -1] for result in job.finish()] == list(range(45))


def test_live_slices_sharpen_and_end_as_the_reconstruction(device):
    degrees = scenes.half_turn(40)
    views = scenes.integrals(scenes.inserts(18), degrees, 9, 45, 21.5).astype("f4")
    whole = tl.reconstruct(views, angles=np.radians(degrees), values="linear", center=21.5, device=device)[
        [2, 4, 5]
    ]
    with (
        daemon(device=device),
        tl.RemoteJob("daemon.json", "input ! live-slices rows=2,4:6 every=10 center=21.5") as job,
    ):
        results = []
        for count, view in enumerate(views):
            job.send(view, total=40)
            # Each result comes before the next view is sent.
            while len(results) < (count + 1) // 10:
                results += job.ready()
        assert not list(job.finish())
    errors = [scenes.error(result, whole) for result in results]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-3


def test_a_cancelled_job_makes_way_and_a_killed_daemon_is_an_error():
    with daemon() as process:
        with tl.RemoteJob("daemon.json", "input ! average") as job:
            job.send(np.ones((2, 2)), total=5)
            with pytest.raises(ValueError, match="lacks frames"):
                job.finish()
        with tl.RemoteJob("daemon.json", "input ! pass") as job:
            job.send(np.ones((2, 2)))
            process.kill()
            process.wait()
            with pytest.raises(OSError, match="is gone"):
                list(job.finish())


@pytest.mark.slow
def test_a_thousand_jobs_from_eight_clients_leave_the_memory_flat():
    doomed = "import os, numpy, tomolith; j = tomolith.RemoteJob('daemon.json', 'input ! average'); j.send(numpy.ones((99, 99)), total=9); os._exit(9)"

    def one(number):
        frames = np.random.default_rng(number).random((3, 50 + number % 37, 200), "f4")
        if number % 100 == 5:
            assert subprocess.run([sys.executable, "-c", doomed]).returncode == 9
        elif number % 10 == 5:
            with RawClient() as client:
                client.submit(wait=False)
                client.send(frames.tobytes(), type="frames", shape=[1, 2, 3])
                assert "malformed" in client.error()
                client.send(type="close")
        else:
            assert np.array_equal(
                tl.run("a ! flip", {"a": frames}, remote="daemon.json", progress=False), frames[..., ::-1]
            )

    with daemon() as process, ThreadPoolExecutor(8) as pool:
        sizes = []
        for jobs in (range(300), range(300, 1000)):
            list(pool.map(one, jobs))
            sizes.append(
                int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            )
    assert sizes[1] < sizes[0] + 8192
