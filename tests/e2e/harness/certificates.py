"""A certificate authority of the test's own."""

import subprocess
from pathlib import Path

from .postgres import Postgres


class Authority:
    """`certificate` is the file that clients must trust."""

    def __init__(self, folder: Path, name: str = "authority") -> None:
        self.folder = folder
        self.certificate, self._key = self._make(name)

    def issue(self, name: str, subject: str) -> tuple[Path, Path]:
        """A certificate and its key, for a subject such as IP:127.0.0.1 or DNS:db.test."""
        signer = ["-CA", self.certificate, "-CAkey", self._key]
        extensions = [f"subjectAltName={subject}", "basicConstraints=CA:FALSE"]
        return self._make(name, *signer, *(word for e in extensions for word in ("-addext", e)))

    def secure(self, server: Postgres, subject: str) -> None:
        """Turns TLS on for the server's new connections."""
        certificate, key = self.issue("server", subject)
        server.install("server.crt", certificate.read_bytes())
        server.install("server.key", key.read_bytes())
        server.configure(ssl="on")

    def _make(self, name: str, *options: object) -> tuple[Path, Path]:
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key, *options]
        subprocess.run([*request.split(), *map(str, files)], check=True, capture_output=True)
        return certificate, key
