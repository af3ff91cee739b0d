"""Ed25519 signatures. Keys and signatures are base64 text."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# RFC 8032 lets a verifier take this signature or refuse it. OpenSSL refuses it.
OFF_BY_A_SMALL_POINT = (
    "yaP4aq5GXw5WUThkUQ85l1YfosnoXqIdwikjCfPNYCI=",
    "GUsKh7eXPP37/NuY6BPpYAhh2Z9xXtleVJYRiC5OmO3zj+ZwdblBcPpDprpxx4qNgCgFmK4ye8IC32ns4SqOCw==",
    b"",
)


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


def quick_verifier() -> Callable[[str, str, bytes], bool]:
    """libsodium takes half the time. It refuses some weak keys that `verifies` takes, so only its yes counts.

    A build that takes more than `verifies` does is not used, since every member must agree on what is signed.
    """
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    def check(key: str, signature: str, data: bytes) -> bool:
        try:
            VerifyKey(a2b_base64(key)).verify(data, a2b_base64(signature))
        except (CryptoError, ValueError):
            return False
        return True

    return verifies if check(*OFF_BY_A_SMALL_POINT) else check
