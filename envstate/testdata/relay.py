"""Relays port 8080 to the socket /queue/socket."""

import socket
import threading
from contextlib import suppress


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


server = socket.create_server(("", 8080))
while True:
    client, _ = server.accept()
    queue = socket.socket(socket.AF_UNIX)
    queue.connect("/queue/socket")
    for pair in (client, queue), (queue, client):
        threading.Thread(target=copy, args=pair, daemon=True).start()
