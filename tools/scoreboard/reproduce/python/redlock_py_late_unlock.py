"""redlock-py gives two clients a valid lock at once.

It keeps one value for all attempts, and unlocks after each failed one. If that unlock's
connection breaks and the request still arrives, it deletes the key of the attempt that won.
"""

import atexit
import logging
import random
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from redlock import Redlock

HOST, TTL_MS, PORT_TRIES = "127.0.0.1", 30_000, 5
caught, deliver, answered = threading.Event(), threading.Event(), threading.Event()


def relay(source: socket.socket, target: socket.socket) -> None:
    """Holds back the first EVAL, and cuts its sender's connection."""
    while data := source.recv(1 << 16):
        if b"EVAL" in data and not caught.is_set():
            source.shutdown(socket.SHUT_RDWR)
            caught.set()
            deliver.wait()
        try:
            target.sendall(data)
        except OSError:  # only the late request's answer finds its client gone
            answered.set()


def serve(listener: socket.socket, port: int) -> None:
    with suppress(OSError):
        while True:
            ends = listener.accept()[0], socket.create_connection((HOST, port))
            for pair in (ends, ends[::-1]):
                threading.Thread(target=relay, args=pair, daemon=True).start()


def two_holders(port: int) -> bool:
    listener = socket.create_server((HOST, 0))
    threading.Thread(target=serve, args=(listener, port), daemon=True).start()
    a = Redlock([f"redis://{HOST}:{listener.getsockname()[1]}"])
    b = Redlock([f"redis://{HOST}:{port}"], retry_count=1)

    first = b.lock("tickets", TTL_MS)
    threading.Thread(target=lambda: caught.wait() and b.unlock(first), daemon=True).start()
    second = a.lock("tickets", TTL_MS)
    print("A is refused, and the network holds its clean-up. B unlocks, and A's next attempt wins")
    kept_out = not b.lock("tickets", TTL_MS)
    deliver.set()
    return bool(second and kept_out and answered.wait(10) and b.lock("tickets", TTL_MS))


def start_redis() -> int:
    """Lets the server tell whether it gets a port: one that was free a moment ago may be gone."""
    line = ""
    for port in random.sample(range(10_000, 32_000), PORT_TRIES):
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        atexit.register(server.kill)
        for line in server.stdout or ():
            if "Ready to accept" in line:
                return port
    sys.exit(f"redis-server did not start: {line}")


def main() -> None:
    logging.disable()  # the library logs the broken connection with a traceback
    if not two_holders(start_redis()):
        sys.exit("not reproduced")
    print("The clean-up arrives. B locks, inside A's 30 s")


main()
