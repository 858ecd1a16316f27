"""A daemon on loopback, and a client that speaks the documented protocol by hand."""

import contextlib
import json
import struct
import subprocess
import time
import uuid
from pathlib import Path

import zmq

from .program import command


@contextlib.contextmanager
def daemon(connection="daemon.json", **options):
    process = subprocess.Popen(
        command("serve", connection=connection, **{"device": "cpu", "quiet": True} | options)
    )
    try:
        while not Path(connection).exists():
            assert process.poll() is None
            time.sleep(0.01)
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
            assert process.wait(20) == 0


class RawClient:
    def __init__(self, connection="daemon.json"):
        fields = json.loads(Path(connection).read_text())
        self.job = uuid.uuid4().hex
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.curve_serverkey, self.socket.curve_publickey, self.socket.curve_secretkey = (
            fields[name].encode() for name in ("server_key", "client_key", "client_secret")
        )
        self.socket.rcvtimeo, self.socket.linger = 20_000, 100
        self.socket.connect(fields["address"])

    def send(self, payload=b"", **head):
        text = json.dumps({"version": 1, "job": self.job} | head).encode()
        self.socket.send(struct.pack("<I", len(text)) + text + payload)

    def receive(self, wanted):
        """The next head and payload for which `wanted(head)` holds, or an error's."""
        while True:
            message = self.socket.recv()
            end = 4 + struct.unpack("<I", message[:4])[0]
            head = json.loads(message[4:end])
            if head["type"] == "error" or wanted(head):
                return head, message[end:]

    def submit(self, line="a ! flip ! b", wait=True):
        self.send(line.encode(), type="submit", inputs=["a"], outputs=["b"])
        return self.receive(lambda head: head.get("running") or not wait)[0]

    def error(self):
        return self.receive(lambda _: False)[0]["message"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
