import ssl
import subprocess
from contextlib import closing

import certifi
import pytest

from papayya.cli.client import Client
from papayya.core.errors import Refused
from papayya.sdk.sending.transport import Transport
from tests.sdk.support import Wire

CLIENTS = {
    "cli": lambda: Client().post("ingest/", {"items": []}),
    "sdk": lambda: Transport.configured().call("POST", "ingest/", '{"items": []}', patience=0),
}
pytestmark = pytest.mark.parametrize("send", CLIENTS.values(), ids=CLIENTS)


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    """A private authority, and a certificate from it for `localhost`."""
    folder = tmp_path_factory.mktemp("tls")
    (folder / "trusted").mkdir()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    for command in (
        f"{new} -subj /CN=authority -keyout ca.key -out trusted/ca.pem -addext keyUsage=keyCertSign",
        f"{new} -subj /CN=localhost -keyout key.pem -out cert.pem -CA trusted/ca.pem -CAkey ca.key"
        " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false",
        "openssl rehash trusted",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(autouse=True)
def secure(issued, monkeypatch, _own_process_state):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(issued / "cert.pem", issued / "key.pem")
    with closing(Wire(tls)) as server:
        monkeypatch.setenv("PAPAYYA_BASE_URL", server.url)
        monkeypatch.setenv("PAPAYYA_API_KEY", "cpk_test")
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
            monkeypatch.delenv(name, raising=False)
        yield server


@pytest.mark.parametrize(("variable", "name"), [("SSL_CERT_FILE", "trusted/ca.pem"), ("SSL_CERT_DIR", "trusted")])
def test_a_private_authority_is_trusted_once_it_is_named(send, issued, monkeypatch, secure, variable, name):
    with pytest.raises(Refused, match="set SSL_CERT_FILE"):
        send()
    assert not secure.requests

    monkeypatch.setenv(variable, str(issued / name))
    assert send()["stored"] == 0


def test_the_certificate_must_be_for_that_host(send, issued, monkeypatch, secure):
    monkeypatch.setenv("SSL_CERT_FILE", str(issued / "trusted/ca.pem"))
    monkeypatch.setenv("PAPAYYA_BASE_URL", secure.url.replace("localhost", "127.0.0.1"))
    with pytest.raises(Refused, match="mismatch"):
        send()


def test_certifis_authorities_are_trusted_unless_others_are_named(send, issued, monkeypatch, tmp_path):
    monkeypatch.setattr(certifi, "where", lambda: str(issued / "trusted/ca.pem"))
    assert send()["stored"] == 0

    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with pytest.raises(Refused, match="CERTIFICATE_VERIFY_FAILED"):
        send()
