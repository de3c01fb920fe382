"""`papayya up`: granian serves from one child process, which also holds the Celery worker and beat."""

from __future__ import annotations

import errno
import fcntl
import http.client
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from papayya.core.errors import Refused
from papayya.site.home import prepare_home
from papayya.site.startup import start_django

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_STOP_SECONDS = 3


@dataclass(frozen=True)
class Started:
    home: Path
    address: str
    base_url: str  # from this machine
    public_url: str
    database: str
    api_key: str = field(repr=False)
    password: str | None = field(repr=False)  # None once the generated one has been changed
    first_start: bool


def serve(host: str, port: int, *, announce: Callable[[Started], None], stop_with: int | None = None) -> None:
    """Serve until a signal comes or the process `stop_with` ends. The child calls `announce` once it is ready."""
    home = Path(os.environ.get("PAPAYYA_HOME") or ".papayya").expanduser().resolve()
    refusals, refuse = multiprocessing.Pipe(duplex=False)
    with _only_server_of(home) as say_where:
        with _reserved(host, port) as reservation:
            address, port = reservation.getsockname()[:2]
        say_where(_base_url(address, port))
        server = Granian(
            "papayya",
            address=address,
            port=port,
            interface=Interfaces.ASGINL,
            workers=1,
            websockets=False,
            workers_kill_timeout=_STOP_SECONDS,
            log_level=LogLevels.error,
            log_dictconfig={"handlers": {}, "loggers": {"_granian": {"level": "ERROR", "propagate": True}}},
        )
        # To granian a hang-up means "reload", which would leave a server behind every closed terminal.
        hang_up = (
            signal.SIG_IGN if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else server.signal_handler_interrupt
        )
        server.on_startup(lambda: signal.signal(signal.SIGHUP, hang_up))
        load = partial(_load, partial(_prepare, home, address, port), refuse.send, announce, stop_with)
        try:
            server.serve(target_loader=load, wrap_loader=False)
        except SystemExit:
            if not server.interrupt_signal:  # Ctrl-C may end the child first, which granian takes for a crash
                raise
    if refusals.poll():
        message, code = refusals.recv()
        raise Refused(message, code=code)


@contextmanager
def _only_server_of(home: Path) -> Iterator[Callable[[str], object]]:
    """The system drops this lock with the process, however that ends."""
    with (prepare_home(home) / "up.lock").open("a+", buffering=1) as lock:
        for _ in range(10):  # the child of a killed server takes a moment to follow it
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.1)
        else:
            lock.seek(0)
            raise Refused(
                f"Papayya is already running on {home} ({lock.read().strip() or 'starting'}). "
                "Use that one, stop it, or set PAPAYYA_HOME to another folder.",
                code="already_running",
            )
        lock.truncate(0)
        yield lambda url: lock.write(f"{url}, process {os.getpid()}\n")


def _reserved(host: str, port: int) -> socket.socket:
    """Granian would share a port with another granian and say nothing, so the port is tried first without sharing."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, *_, where = min(found, key=lambda option: option[0] != socket.AF_INET)
        return socket.create_server(where, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is in use on {host}. Choose another with --port, or --port 0 for any free one."
            raise Refused(message, code="port_in_use") from None
        advice = "Give --host an address of this machine, and --port a number above 1023."
        raise Refused(f"Papayya cannot listen on {host}, port {port} ({error}). {advice}", code="bad_address") from None


def _base_url(address: str, port: int) -> str:
    local = _LOOPBACK_OF.get(address, address)
    return f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"


def _prepare(home: Path, address: str, port: int) -> Started:
    base_url = _base_url(address, port)
    os.environ["PAPAYYA_HOME"] = str(home)
    public_url = os.environ["PAPAYYA_PUBLIC_URL"] = (os.environ.get("PAPAYYA_PUBLIC_URL") or base_url).rstrip("/")
    if not public_url.startswith(("http://", "https://")):
        raise Refused(f'PAPAYYA_PUBLIC_URL is "{public_url}". Give it a whole address, starting http:// or https://.')
    hosts = [os.environ.get("PAPAYYA_ALLOWED_HOSTS"), urlsplit(base_url).netloc.rpartition(":")[0]]
    os.environ["PAPAYYA_ALLOWED_HOSTS"] = ",".join(filter(None, hosts))
    with _reserved(address, port):  # granian binds it only once the application is loaded
        start_django()

        from django.db import connection

        from papayya.site.embedded import bootstrap

        bootstrap.check_broker()
        bootstrap.migrate()
        password, first_start = bootstrap.ensure_admin()
        api_key = bootstrap.ensure_key()
    connection.close()
    return Started(home, address, base_url, public_url, connection.display_name, api_key, password, first_start)


def _load(
    prepare: Callable[[], Started],
    refuse: Callable[[tuple[str, str]], None],
    announce: Callable[[Started], None],
    stop_with: int | None,
) -> Any:
    """Granian calls this in its child. The parent only supervises, and stays small by never loading Django."""
    threading.Thread(target=_follow_parent, args=(stop_with,), daemon=True).start()
    graceful = signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is no request to wait for yet
    try:
        started = prepare()
    except Refused as refusal:
        refuse((refusal.message, refusal.code))
        _stop_parent()  # to exit now would be reported as a crash
        threading.Event().wait()

    from papayya.site.asgi import application
    from papayya.site.embedded.background import start_background

    signal.signal(signal.SIGTERM, graceful)
    start_background()
    threading.Thread(target=_tidy_up_at_exit).start()
    threading.Thread(target=_report_when_ready, args=(started, announce), daemon=True).start()
    return application


def _tidy_up_at_exit() -> None:
    """A forked child runs no `atexit` function, but it does wait for its threads."""
    from papayya.site.embedded.background import tidy_up_after_background

    threading.main_thread().join()
    tidy_up_after_background()


def _follow_parent(stop_with: int | None) -> None:
    """After `kill -9` of the parent, granian's child would live on and hold the port."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.is_alive():
        parent.join(0.5 if stop_with else None)
        if stop_with and not _is_running(stop_with):
            _stop_parent()
            parent.join()
    os._exit(1)


def _stop_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent and parent.pid and parent.is_alive():
        with suppress(ProcessLookupError):
            os.kill(parent.pid, signal.SIGTERM)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _report_when_ready(started: Started, announce: Callable[[Started], None]) -> None:
    from papayya.site.embedded.bootstrap import write_private

    while not _answers(started.base_url):
        time.sleep(0.02)
    write_private(
        started.home / "client.json", {"version": 1, "base_url": started.base_url, "api_key": started.api_key}
    )
    announce(started)


def _answers(base_url: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(urlsplit(base_url).netloc, timeout=30)) as web:
            web.request("GET", "/healthz")
            web.getresponse().read()
    except (OSError, http.client.HTTPException):
        return False
    return True
