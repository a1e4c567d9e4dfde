import os
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.fault_server import FaultServer
from twosided.targets import retrying

watchers = []


def refuse_other_hosts(event, arguments):
    if not watchers or event not in ("socket.connect", "socket.getaddrinfo"):
        return
    address = arguments[1] if event == "socket.connect" else arguments
    host = address[0] if isinstance(address, tuple) else None
    try:
        local = host in (None, "localhost") or ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        watchers[-1].append(host)
        raise OSError("These tests stay on loopback.")


sys.addaudithook(refuse_other_hosts)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Fails a test in which anything, a library included, tries to look up or reach another host."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_CA_BUNDLE")) or name.startswith(("AWS_", "OLLAMA_", "SSL_CERT_")):
            monkeypatch.delenv(name)
    watchers.append([])
    yield
    assert watchers.pop() == []


@pytest.fixture
def server():
    with FaultServer(lambda prompt: f"Answer to {prompt}") as running:
        yield running


@pytest.fixture
def brisk(monkeypatch):
    """The retry schedule at a tenth of its length."""
    for name in (
        "FIRST_DELAY",
        "LONGEST_DELAY",
        "PATIENCE",
        "PATIENCE_TO_CONNECT",
        "PATIENCE_WHEN_BUSY",
        "GRACE",
    ):
        monkeypatch.setattr(retrying, name, getattr(retrying, name) / 10)


@pytest.fixture
def certificate(tmp_path):
    """The files of a self-signed certificate for 127.0.0.1 and of its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    files = tmp_path / "certificate.pem", tmp_path / "key.pem"
    files[0].write_bytes(signed.public_bytes(Encoding.PEM))
    files[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return files
