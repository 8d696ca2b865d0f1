"""A TCP relay in front of Postgres, which can lose a reply or make one connection go silent."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

# How the batch writer ends a transaction.
COMMIT = b"COMMIT WORK"


class Connection(BaseRequestHandler):
    def handle(self):
        self.fault = None
        with socket.create_connection(self.server.target) as postgres:
            for end in (postgres, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_replies, args=(postgres,), daemon=True).start()
            with suppress(OSError):
                while data := self.request.recv(1 << 16):
                    if self.server.trigger in data and self.server.faults:
                        self.fault = self.server.faults.pop()
                    if self.fault != "silence":
                        postgres.sendall(data)
                postgres.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, postgres):
        with suppress(OSError):
            while (data := postgres.recv(1 << 16)) and not self.fault:
                self.request.sendall(data)
            if self.fault != "silence":
                self.request.shutdown(socket.SHUT_RDWR)


class Relay(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, database_url):
        super().__init__(("127.0.0.1", 0), Connection)
        url = urlsplit(database_url)
        self.target, self.faults, self.trigger = (url.hostname, url.port), [], COMMIT
        self.url = database_url.replace(f":{url.port}/", f":{self.server_address[1]}/")

    def lose_next_commits_reply(self):
        self.faults.append("hang up")

    def lose_reply_to(self, text):
        self.trigger = text.encode()
        self.faults.append("hang up")

    def go_silent_at_next_commit(self):
        self.faults.append("silence")


@contextmanager
def running_relay(database_url):
    with Relay(database_url) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
