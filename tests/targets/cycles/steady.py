"""usage: steady.py [REDIS_SOCKET]

Works without end and checks its results: by itself, or as the client of a Redis. Each line of input
makes it rest or go on, and is answered with the number of steps so far.
"""

import ctypes
import gc
import hashlib
import json
import os
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable

PAUSE_S = 0.02
KEYS = 64
TEXT = json.dumps({str(number): [number] * (number % 9) for number in range(40)})
DIGEST = hashlib.sha256(TEXT.encode()).digest()


def own_step(number: int) -> None:
    packed = zlib.compress(json.dumps(json.loads(TEXT)).encode(), 1)
    reader, writer = os.pipe()
    thread = threading.Thread(target=os.write, args=(writer, packed))
    thread.start()
    assert hashlib.sha256(zlib.decompress(os.read(reader, 65536))).digest() == DIGEST
    thread.join()
    os.close(reader)
    os.close(writer)
    if number % 4 == 0:
        libc = ctypes.pythonapi
        libc.dlopen.restype = ctypes.c_void_p
        assert libc.dlclose(ctypes.c_void_p(libc.dlopen(b"libresolv.so.2", os.RTLD_NOW))) == 0


def redis_client(path: str) -> Callable[[int], None]:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    replies = connection.makefile("rb")

    def value(number: int, key: int) -> str:
        return f"{number % 1000:03}" * (1 + key * 7)

    def step(number: int) -> None:
        """Each write returns what the last step stored."""
        requests, expected = "INCR steps\r\n", f":{number + 1}\r\n"
        for key in range(KEYS):
            requests += f"GETSET key{key} {value(number, key)}\r\n"
            old = value(number - 1, key)
            expected += f"${len(old)}\r\n{old}\r\n" if number else "$-1\r\n"
        connection.sendall(requests.encode())
        assert replies.read(len(expected)) == expected.encode()

    return step


def main() -> None:
    step = redis_client(sys.argv[1]) if sys.argv[1:] else own_step
    turn = threading.Lock()
    steps = 0

    def work() -> None:
        nonlocal steps
        while True:
            with turn:
                step(steps)
                steps += 1
            time.sleep(PAUSE_S)

    def die(failure: threading.ExceptHookArgs) -> None:
        print("wrong:", repr(failure.exc_value), flush=True)
        os._exit(1)

    threading.excepthook = die
    threading.Thread(target=work, daemon=True).start()
    print("ready", flush=True)
    for line in sys.stdin:
        if line == "rest\n":
            turn.acquire()
            gc.collect()
        else:
            turn.release()
        print(steps, flush=True)


main()
