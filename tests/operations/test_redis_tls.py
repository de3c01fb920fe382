"""A real Redis with a certificate from a private CA, as the broker and the cache meet it."""

import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
from django.core.cache.backends.redis import RedisCache
from kombu import Connection
from kombu.exceptions import OperationalError
from redis import ConnectionError

from papayya.site.broker import cache_connection, is_unverified
from tests.faults.processes import free_port
from tests.server import PAPAYYA, plain_env, run, running, wait_for


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    """Its port, and its certificate, which is for 127.0.0.1 alone."""
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=redis"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    tls = f"--tls-port {port} --tls-cert-file ca.pem --tls-key-file key.pem --tls-auth-clients no"

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with running(["redis-server", "--bind", "127.0.0.1", "--port", 0, *tls.split()], cwd=folder):
        wait_for(listens)
        yield port, folder / "ca.pem"


def broker_connects(url):
    with suppress(OperationalError), Connection(url) as broker:
        return bool(broker.ensure_connection(max_retries=0))
    return False


def cache_connects(url):
    location, options = cache_connection(url)
    with suppress(ConnectionError):
        return RedisCache(location, {"OPTIONS": options}).get("absent", True)
    return False


@pytest.mark.parametrize(
    ("host", "options", "connects", "warns"),
    [
        ("127.0.0.1", "?ssl_cert_reqs=required&ssl_ca_certs={ca}", True, False),
        ("127.0.0.1", "?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={ca}", True, False),
        ("127.0.0.1", "?ssl_ca_certs={ca}", True, False),
        ("127.0.0.1", "?ssl_cert_reqs=required", False, False),
        ("localhost", "?ssl_cert_reqs=required&ssl_ca_certs={ca}", False, False),
        ("localhost", "?ssl_ca_certs={ca}&ssl_check_hostname=false", True, True),
        ("127.0.0.1", "?ssl_cert_reqs=none", True, True),
        ("127.0.0.1", "", True, True),
    ],
)
def test_the_broker_and_the_cache_agree(redis, host, options, connects, warns):
    url = f"rediss://{host}:{redis[0]}/0{options.format(ca=redis[1])}"

    assert (broker_connects(url), cache_connects(url), is_unverified(url)) == (connects, connects, warns)


def test_a_url_without_options_connects_with_a_warning_at_start_and_from_the_deployment_checks(redis, tmp_path):
    env = plain_env(PAPAYYA_HOME=tmp_path, CELERY_BROKER_URL=f"rediss://127.0.0.1:{redis[0]}/0")
    ask = (
        "from django.core import cache, checks; print(cache.caches['rates'].add('n', 1))\n"
        "print(*(problem.id for problem in checks.run_checks(include_deployment_checks=True)))"
    )

    result = run([*PAPAYYA, "manage", "shell", "--no-imports", "-c", ask], cwd=tmp_path, env=env)

    assert {"True", "papayya.W001"} <= set(result.out.split()), result.err
    assert "?ssl_cert_reqs=required" in result.err
