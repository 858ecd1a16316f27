import contextlib
import json
import signal
import stat
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import zmq
from support import scenes
from support.daemon import RawClient, daemon
from support.program import recon, refusal, run

FRAMES = np.arange(5 * 4 * 6, dtype="u2").reshape(5, 4, 6)
HEAD = {
    "type": "frames",
    "stream": "a",
    "run": 0,
    "first": 0,
    "total": 5,
    "shape": [5, 4, 6],
    "dtype": "uint16",
}


def assert_it_serves():
    np.save("in.npy", FRAMES)
    run("run", "read path=in.npy ! flip ! write filename=out.npy", remote="daemon.json", overwrite=True)
    assert np.array_equal(np.load("out.npy"), FRAMES[..., ::-1])


def test_a_real_scan_is_the_same_through_the_daemon(scans, device):
    np.savetxt("angles.txt", np.loadtxt(scans / "dls_tiff_series/angles.txt")[10:101])
    folder = scans / "dls_tiff_series/tiffs"
    options = {
        "flats": folder.parent / "flat_00001.tiff",
        "darks": folder.parent / "dark_00001.tiff",
        "angles": "angles.txt",
    }
    with daemon(device=device):
        for more in (
            {"rows": "40:70"},
            {"rows": "60:64", "bin": 2, "method": "tv", "iterations": 3, "center": 85.85},
        ):
            here = recon(folder, device=device, **options, **more)
            assert np.array_equal(recon(folder, remote="daemon.json", **options, **more), here)


def test_a_remote_reconstruction_reports_and_aligns_as_a_local_one():
    degrees = scenes.half_turn(20)
    scenes.write_counts("scan.h5", scenes.integrals(scenes.inserts(14), degrees, 9, 33), degrees)
    Path("a.json").write_text(json.dumps({"center": 16, "views": [{"shift_x": 1.5, "shift_y": -1}] * 20}))
    options = {"alignment": "a.json", "method": "sart", "iterations": 2, "pixel_size": "2um", "device": "cpu"}
    here = run("recon", "scan.h5", output="here.npy", **options)
    with daemon():
        there = run("recon", "scan.h5", output="there.npy", remote="daemon.json", **options)
        assert "exists already" in refusal("recon", "scan.h5", output="there.npy", remote="daemon.json")
        assert "on the daemon: the center 99" in refusal(
            "recon", "scan.h5", output="v.npy", center=99, remote="daemon.json"
        )
    assert np.array_equal(np.load("here.npy"), np.load("there.npy"))
    for key in ("shape", "center", "residuals", "stop_reason", "notes"):
        assert here[key] == there[key]


def test_the_keys_are_private_and_required():
    with daemon():
        fields = json.loads(Path("daemon.json").read_text())
        assert stat.S_IMODE(Path("daemon.json").stat().st_mode) == 0o600
        assert fields["address"].startswith("tcp://127.0.0.1:")
        public, secret = (key.decode() for key in zmq.curve_keypair())
        for change in ({"client_key": public, "client_secret": secret}, {"server_key": public}):
            Path("wrong.json").write_text(json.dumps(fields | change))
            assert "refused the keys" in refusal("run", "dummy-data ! null", remote="wrong.json")
        assert "exists already" in refusal("serve", connection="daemon.json")
        assert_it_serves()
    assert not Path("daemon.json").exists()
    assert "is gone" in refusal("run", "dummy-data ! null", remote="wrong.json")


def test_malformed_messages_are_refused_and_the_daemon_serves_on():
    with daemon():
        for raw, cause in [
            (b"", "shorter"),
            (b"\xff\xff\xff\xffabc", "shorter"),
            (b"\3\0\0\0[1]", "no JSON object"),
            (b"\0\0\1\0" + b"[" * 2**16, "nest at most"),
            (b"\0\0\x10\0[" + b"{}," * (2**20 // 3), "no JSON object"),
        ]:
            with RawClient() as client:
                client.socket.send(raw)
                assert cause in client.error()
        for head, cause in [
            ({"type": "ping", "version": 2}, "protocol 2"),
            ({"type": "ping"}, "no such job"),
            ({"type": "submit"}, "malformed"),
        ]:
            with RawClient() as client:
                client.send(**head)
                assert cause in client.error()
        for change, cause in [
            ({"shape": [5, 4, 7]}, "do not have the 240 bytes"),
            ({"shape": [2**31 - 1] * 3}, "do not have"),
            ({"shape": [-5, -4, 6]}, "whole number"),
            ({"first": 1}, "beyond the total"),
            ({"stream": "c"}, "no input"),
            ({"dtype": "object"}, "uint16 or float32"),
            ({"type": "exec"}, "unknown type"),
        ]:
            with RawClient() as client:
                client.submit()
                client.send(FRAMES.tobytes(), **HEAD | change)
                assert cause in client.error()
                client.send(type="close")
        assert_it_serves()


def test_the_documented_protocol_works_by_hand_in_any_order():
    with daemon(), RawClient() as client:
        client.submit()
        for first, count in ((3, 2), (0, 3)):
            client.send(
                FRAMES[first : first + count].tobytes(), **HEAD | {"first": first, "shape": [count, 4, 6]}
            )
        client.send(type="end", runs=1)
        head, payload = client.receive(lambda head: head["type"] == "result")
        assert np.array_equal(np.frombuffer(payload, "<f4").reshape(head["shape"]), FRAMES[..., ::-1])
        assert client.receive(lambda head: head["type"] == "done")[0]["sequence"] == 2


def test_jobs_queue_up_to_a_limit_and_an_idle_one_ends():
    with daemon(), contextlib.ExitStack() as stack:
        clients = [stack.enter_context(RawClient()) for _ in range(65)]
        assert clients[0].submit()["running"]
        assert not any(client.submit(wait=False)["running"] for client in clients[1:64])
        assert "queue is full" in clients[64].submit()["message"]
        clients[0].send(type="close")
        assert clients[1].receive(lambda head: head["running"])[0]["type"] == "status"
    with daemon(idle_timeout=0.2), RawClient() as client:
        client.submit()
        assert "--idle-timeout" in client.error()


def test_no_file_outside_the_root_is_touched():
    for folder in ("root/series", "outside"):
        Path(folder).mkdir(parents=True)
    np.save("root/in.npy", FRAMES)
    np.save("outside/secret.npy", FRAMES)
    np.savetxt("outside/angles.txt", np.arange(4) * 45)
    secret = Path(scenes.write_scan("outside/secret.h5", FRAMES, None)).absolute()
    for link in ("root/link.npy", "root/series/0.npy"):
        Path(link).symlink_to(secret.with_suffix(".npy"))
    Path("root/door").symlink_to(secret.parent)
    with h5py.File("root/links.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(secret, "/exchange/data")
        file["group"] = h5py.ExternalLink(secret, "/exchange")
        layout = h5py.VirtualLayout(FRAMES.shape, "u2")
        layout[:] = h5py.VirtualSource(secret, "/exchange/data", FRAMES.shape)
        file.create_virtual_dataset("mapped", layout)
        file.create_dataset("stored", (1, 4, 6), "u2", external=[(str(secret), 0, 48)])

    options = {"remote": "daemon.json", "remote_files": True, "overwrite": True}
    with daemon(root="root"):
        run("run", "read path=in.npy ! flip ! write filename=out.npy", **options)
        assert np.array_equal(np.load("root/out.npy"), FRAMES[..., ::-1])
        for path in (
            secret,
            "../outside/secret.npy",
            "../outside/none.npy",
            "link.npy",
            "series",
            "door/secret.npy",
            "door/*.npy",
        ):
            assert "out of reach" in refusal("run", f"read path={path} ! null", **options)
        assert "no file matches" in refusal("run", "read path=*/secret.npy ! null", **options)
        for name in ("linked", "mapped", "stored"):
            assert "does not follow" in refusal("run", f"read path=links.h5:/{name} ! null", **options)
        assert "links.h5" in refusal("run", "read path=links.h5:/group/data ! null", **options)
        for name in ("../new.npy", "door/new.npy", "door/slices/", "door/%i.tif", "link.npy"):
            assert "out of reach" in refusal("run", f"dummy-data ! write filename={name}", **options)
        assert "out of reach" in refusal(
            "run", "read path=in.npy ! fbp angles=door/angles.txt ! null", **options
        )
    with daemon():
        assert "no --root" in refusal("run", "read path=root/in.npy ! null", **options)
        assert "no --root" in refusal("run", "dummy-data ! write filename=new.npy", **options)


@pytest.mark.slow
def test_a_vanished_client_frees_its_job_and_a_vanished_daemon_is_an_error():
    with daemon() as process:
        with RawClient() as client:
            client.submit()
        assert_it_serves()
        process.send_signal(signal.SIGSTOP)
        start = time.monotonic()
        assert "has not answered" in refusal("run", "dummy-data ! null", remote="daemon.json")
        assert time.monotonic() - start < 15
        process.send_signal(signal.SIGCONT)
        with RawClient() as client:
            client.send(bytes(260 << 20), type="ping")
            assert "too large" in client.error()
        assert_it_serves()
