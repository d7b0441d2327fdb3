"""SCRAM-SHA-256 secrets in the form that PostgreSQL stores."""

import base64
import hashlib
import hmac
import secrets


def cheap_verifier(password: str) -> str:
    """Has one iteration. With the usual 4,096, each login costs a client about 10 ms."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    parts = (base64.b64encode(part).decode() for part in (salt, stored_key, server_key))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)
