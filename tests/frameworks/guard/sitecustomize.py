"""Keeps a framework on loopback. Python imports this at start, in each process that has it on its path."""

import sys

LOOPBACK = (None, "127.0.0.1", b"127.0.0.1", "localhost", b"localhost", "::1")


def refuse_other_hosts(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in LOOPBACK:
        raise OSError(f"the tests stay on loopback, and {host!r} is not on it")


sys.addaudithook(refuse_other_hosts)
