"""Ed25519 signatures. Keys and signatures are base64 text."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


def spell(raw: bytes) -> str:
    return b2a_base64(raw, newline=False).decode()


@lru_cache(maxsize=16)
def _private(secret: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(a2b_base64(secret))


@lru_cache(maxsize=1024)
def _public(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(a2b_base64(key))


def public_key(secret: str) -> str:
    return spell(_private(secret).public_key().public_bytes_raw())


def sign(secret: str, data: bytes) -> str:
    return spell(_private(secret).sign(data))


def verifies(key: str, signature: str, data: bytes) -> bool:
    try:
        _public(key).verify(a2b_base64(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True
