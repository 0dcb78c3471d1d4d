"""The Ed25519 keys by which entries of the shared cache are signed and trusted."""

from __future__ import annotations

import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

from noxrig.errors import UsageError
from noxrig.system import private_key

PUBLIC_VARIABLE = "NOXRIG_CACHE_PUBLIC_KEY"
# Both kinds of key are 32 bytes, so only these tell them apart.
_PUBLIC, _PRIVATE = "ed25519-public:", "ed25519-private:"


def generate() -> dict[str, str]:
    """A new pair of keys, by the names of their variables."""
    private = os.urandom(32)
    return {
        private_key.VARIABLE: _PRIVATE + _encode(private),
        PUBLIC_VARIABLE: _PUBLIC + _encode(_public_of(private)),
    }


@dataclass(frozen=True)
class Keys:
    public: tuple[bytes, ...]
    private: bytes | None = field(repr=False)

    @classmethod
    def from_variables(cls) -> Keys:
        texts = re.findall(r"[^,\s]+", os.environ.get(PUBLIC_VARIABLE, ""))
        public = tuple(_decode(text, _PUBLIC, PUBLIC_VARIABLE) for text in texts)
        own = private_key.get()
        return cls(public, _decode(own, _PRIVATE, private_key.VARIABLE) if own else None)

    def sign(self, message: bytes) -> bytes:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        assert self.private is not None
        return Ed25519PrivateKey.from_private_bytes(self.private).sign(message)

    def trust(self, message: bytes, signature: bytes) -> bool:
        """Where no public key is given, a writer trusts what it signed itself."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        for key in self.public or ([_public_of(self.private)] if self.private else []):
            with suppress(InvalidSignature):
                Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
                return True
        return False


def _public_of(private: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw()


def _encode(key: bytes) -> str:
    return base64.urlsafe_b64encode(key).decode().rstrip("=")


def _decode(text: str, prefix: str, variable: str) -> bytes:
    """No error shows the text, which may be a private key."""
    if match := re.fullmatch(rf"{prefix}([\w-]{{43}})", text, re.ASCII):
        return base64.urlsafe_b64decode(f"{match[1]}=")
    if text.startswith(_PRIVATE) and prefix == _PUBLIC:
        hint = "make a new pair with `noxrig cache keygen` if others could read this one"
        raise UsageError(f"{variable} holds a private key", hint)
    hint = f"give it the text that `noxrig cache keygen` printed, which starts with `{prefix}`"
    raise UsageError(f"{variable} does not hold a {'public' if prefix == _PUBLIC else 'private'} key", hint)
