"""The webhook receiver, which keeps what it is sent."""

import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.loopback import Exchange, http_server
from harness.processes import PATIENCE_SECONDS


@dataclass
class Post:
    path: str
    # The names are in lower case.
    headers: dict[str, str]
    body: bytes
    answered: int = 0


class Receiver:
    def __init__(self, script: Callable[[Post], int] | None = None) -> None:
        """`script` gives the status to answer a post with. Without one, that is `self.status`."""
        self.url = ""
        self.status = 200
        self._script = script
        self._posts: queue.Queue[Post] = queue.Queue()

    def next_post(self) -> Post:
        try:
            return self._posts.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise TimeoutError("no webhook came") from None

    def next_accepted(self) -> Post:
        while (post := self.next_post()).answered != 200:
            pass
        return post

    def respond(self, exchange: Exchange) -> None:
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        post = Post(exchange.path, headers, exchange.body)
        post.answered = self._script(post) if self._script else self.status
        self._posts.put(post)
        exchange.begin(post.answered, "text/plain")
        exchange.end()


@contextmanager
def running_receiver() -> Iterator[Receiver]:
    receiver = Receiver()
    with http_server(receiver.respond) as receiver.url:
        yield receiver
