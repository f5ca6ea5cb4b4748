"""Listening for the board, and going on with the cases that a person has just let through."""

import signal
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

import uvicorn

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.store import Store
from mendloop.web import app
from mendloop.web.access import Access

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server:
    def __init__(
        self, store: Store, advance: Callable[[Case], None], *, host: str, port: int, names: Iterable[str] = ()
    ) -> None:
        store.connection()  # A damaged database is reported at the start, not on every page.
        self._store = store
        self._advance = advance
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._threads: list[threading.Thread] = []
        self._socket = _listen(host, port)
        self.access = Access(store.home, names)
        # An address rather than `localhost`, whose other address (IPv4 or IPv6) someone else could listen on.
        address, port = self._socket.getsockname()[:2]
        address = _EVERYWHERE.get(address, address)
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{port}"

    def run(self, announce: Callable[[], object]) -> None:
        """Serve until Ctrl-C or SIGTERM."""
        board = app.create(self._store, self.access, self._go_on)
        # No access log, since an address can hold the token; and no header may say who the peer is.
        config = uvicorn.Config(
            board, log_level="error", access_log=False, proxy_headers=False, ws="none", timeout_graceful_shutdown=2
        )
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            announce()
            uvicorn.Server(config).run([self._socket])
        except KeyboardInterrupt:
            pass
        finally:
            signal.signal(signal.SIGTERM, before)
            self._socket.close()

    def finish(self) -> None:
        """Wait for the cases under way, which the caller has told to stop."""
        for thread in self._threads:
            thread.join()

    def _go_on(self, case: Case) -> None:
        turn = self._turns[case.id]

        def run() -> None:
            with turn:  # Our own earlier thread must not pass for "someone else is working on it".
                try:
                    self._advance(cases.load(self._store, case.id))
                finally:
                    self._store.close()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)


def _listen(host: str, port: int) -> socket.socket:
    try:
        server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each page's body waits 40 ms for its head
        return server
    except (OSError, TypeError) as error:
        raise MendloopError(
            f"The board cannot listen on {host}, port {port} ({error}); check the address, or use `--port 0`."
        ) from None
