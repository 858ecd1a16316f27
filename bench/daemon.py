"""Times frames to a daemon on this machine: against bare ZeroMQ with CURVE, and with three live slices."""

import argparse
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import zmq
from numpy.typing import NDArray
from run import PROGRAM

import tomolith as tl


def bare_seconds(frame: NDArray[np.uint16], count: int) -> float:
    """One way over one connection, with a context at each end."""
    with (
        zmq.Context() as far,
        zmq.Context() as near,
        far.socket(zmq.PULL) as server,
        near.socket(zmq.PUSH) as client,
    ):
        client.curve_serverkey, server.curve_secretkey = zmq.curve_keypair()
        client.curve_publickey, client.curve_secretkey = zmq.curve_keypair()
        server.curve_server, client.sndhwm = True, 8
        client.connect(f"tcp://127.0.0.1:{server.bind_to_random_port('tcp://127.0.0.1')}")
        taker = threading.Thread(target=lambda: sum(len(server.recv(copy=False)) for _ in range(count)))
        start = time.perf_counter()
        taker.start()
        for _ in range(count):
            client.send(frame.data, copy=False)
        taker.join()
        return time.perf_counter() - start


def daemon_seconds(connection: Path, line: str, frame: NDArray[np.uint16], count: int) -> float:
    start = time.perf_counter()
    with tl.RemoteJob(connection, line) as job:
        for _ in range(count):
            job.send(frame, total=count)
            job.ready()
        list(job.finish())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--frames", type=int, default=1000)
    arguments = parser.parse_args()
    size, count = arguments.size, arguments.frames
    frame = np.random.default_rng(0).integers(1, 60000, (size, size), np.uint16)
    dark, flat = (f"dummy-data width={size} height={size} init={level}" for level in (0, 60000))
    live = f"[input, {dark}, {flat}] ! flat-field-correct absorption-correct=true ! live-slices rows=1,{size // 2},{size - 2}"

    with tempfile.TemporaryDirectory() as folder:
        connection = Path(folder) / "daemon.json"
        with subprocess.Popen(
            [PROGRAM, "serve", "--connection", connection, "--device", arguments.device, "--quiet"]
        ) as process:
            try:
                while process.poll() is None and not connection.exists():
                    time.sleep(0.01)
                times = {"bare ZeroMQ": bare_seconds(frame, count)}
                for name, line in (("input ! null", "input ! null"), ("three live slices", live)):
                    times[name] = daemon_seconds(connection, line, frame, count)
            finally:
                process.terminate()
    for name, seconds in times.items():
        print(
            f"{name}: {count / seconds:.0f} frames a second, {count * frame.nbytes / seconds / 1e9:.2f} GB/s"
        )


if __name__ == "__main__":
    main()
