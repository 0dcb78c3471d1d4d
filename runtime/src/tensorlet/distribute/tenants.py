"""Certificate authorities and TLS credentials for a tenant's cluster."""

from __future__ import annotations

import os
import ssl
import tempfile
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from tensorlet import errors
from tensorlet.distribute.optional_imports import load

_AUTHORITY, _AUTHORITY_KEY, _CERTIFICATE, _KEY = "ca.pem", "ca-key.pem", "cert.pem", "key.pem"
_YEAR = timedelta(days=365)
_CLOCK_SKEW = timedelta(minutes=5)

Folder = str | os.PathLike[str]


@dataclass(frozen=True, init=False)
class Credentials:
    """A folder that holds a tenant's `ca.pem`, and a `cert.pem` that it signed with that one's `key.pem`."""

    folder: Path

    def __init__(self, folder: Folder) -> None:
        object.__setattr__(self, "folder", Path(folder).expanduser().absolute())

    def __fspath__(self) -> str:
        return str(self.folder)

    def issue(self, folder: Folder, valid_for: timedelta = _YEAR) -> Credentials:
        """Write new credentials of this tenant, which cannot themselves issue any, to a new folder."""
        _check_lifetime(valid_for)
        authority = self._certificate(_AUTHORITY)
        if not (self.folder / _AUTHORITY_KEY).exists():
            raise errors.PermissionDeniedError(
                f"{self.folder} has no {_AUTHORITY_KEY}: only the folder that create_tenant wrote can issue"
            )
        key = self._read(_AUTHORITY_KEY, _parse_key)
        return _write(folder, _member_files(authority, key, valid_for))

    def _read(self, name: str, parse: Any) -> Any:
        path = self.folder / name
        try:
            return parse(path.read_bytes())
        except OSError as error:
            raise errors.UnauthenticatedError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, TypeError):
            raise errors.UnauthenticatedError(f"{path} is damaged, encrypted or not in PEM form") from None

    def _certificate(self, name: str) -> Any:
        certificate = self._read(name, load("cryptography.x509").load_pem_x509_certificate)
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        now = datetime.now(timezone.utc)
        if now > end:
            mend = "create a new tenant" if name == _AUTHORITY else "issue a new one with Credentials.issue"
            raise errors.UnauthenticatedError(
                f"the certificate {self.folder / name} expired on {end:%Y-%m-%d %H:%M} UTC; {mend}"
            )
        if now < start:
            raise errors.UnauthenticatedError(
                f"the certificate {self.folder / name} is not valid until {start:%Y-%m-%d %H:%M} UTC"
            )
        return certificate

    def _security(self) -> Any:
        """Validate the credentials, and return them as Dask's security settings."""
        authority, certificate = self._certificate(_AUTHORITY), self._certificate(_CERTIFICATE)
        if certificate.issuer != authority.subject:
            raise errors.UnauthenticatedError(
                f"{self.folder / _CERTIFICATE} was not issued by the tenant of the {_AUTHORITY} beside it"
            )
        self._read(_KEY, _parse_key)
        files = {
            f"tls_{role}_{kind}": str(self.folder / name)
            for role in ("client", "scheduler", "worker")
            for kind, name in (("cert", _CERTIFICATE), ("key", _KEY))
        }
        security = load("distributed").Security(
            require_encryption=True,
            tls_min_version=ssl.TLSVersion.TLSv1_3,
            tls_max_version=None,
            tls_ca_file=str(self.folder / _AUTHORITY),
            **files,
        )
        try:
            security.get_connection_args("client")
        except ssl.SSLError as error:
            raise errors.UnauthenticatedError(
                f"the files in {self.folder} do not fit together: {error}"
            ) from None
        return security


def create_tenant(folder: Folder, valid_for: timedelta = _YEAR) -> Credentials:
    """Write a new certificate authority, good for ten years, and its first credentials to a new folder."""
    _check_lifetime(valid_for)
    key = _new_key()
    authority = _sign("tensorlet tenant", key, None, key, max(10 * _YEAR, valid_for))
    return _write(folder, _member_files(authority, key, valid_for) | {_AUTHORITY_KEY: _key_pem(key)})


def _check_lifetime(valid_for: Any) -> None:
    if not isinstance(valid_for, timedelta) or not -50 * _YEAR <= valid_for <= 1000 * _YEAR:
        raise errors.InvalidArgumentError(
            f"valid_for must be a datetime.timedelta of at most 1,000 years, not {valid_for!r}"
        )


def _new_key() -> Any:
    curves = load("cryptography.hazmat.primitives.asymmetric.ec")
    return curves.generate_private_key(curves.SECP256R1())


def _parse_key(pem: bytes) -> Any:
    return load("cryptography.hazmat.primitives.serialization").load_pem_private_key(pem, None)


def _key_pem(key: Any) -> bytes:
    forms = load("cryptography.hazmat.primitives.serialization")
    return bytes(key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()))


def _sign(title: str, key: Any, authority: Any, signing_key: Any, valid_for: timedelta) -> Any:
    """Return a certificate for `key`. With no `authority` it is a new one."""
    x509, now = load("cryptography.x509"), datetime.now(timezone.utc)
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{title} {serial:x}")])
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(authority.subject if authority else name)
        .public_key(key.public_key())
        .serial_number(serial)
        .not_valid_before(now + min(valid_for, timedelta()) - _CLOCK_SKEW)
        .not_valid_after(now + valid_for)
        .add_extension(x509.BasicConstraints(not authority, None if authority else 0), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), False)
        .add_extension(_key_usage(x509, signs_certificates=not authority), critical=True)
        .sign(signing_key, load("cryptography.hazmat.primitives.hashes").SHA256())
    )


def _key_usage(x509: Any, signs_certificates: bool) -> Any:
    unused = "content_commitment key_encipherment data_encipherment key_agreement encipher_only decipher_only"
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        **dict.fromkeys(unused.split(), False),
    )


def _member_files(authority: Any, authority_key: Any, valid_for: timedelta) -> dict[str, bytes]:
    key, pem = _new_key(), load("cryptography.hazmat.primitives.serialization").Encoding.PEM
    certificate = _sign("tensorlet member", key, authority, authority_key, valid_for)
    return {
        _AUTHORITY: authority.public_bytes(pem),
        _CERTIFICATE: certificate.public_bytes(pem),
        _KEY: _key_pem(key),
    }


def _write(folder: Folder, files: dict[str, bytes]) -> Credentials:
    """Write files that their owner alone can read, and never over keys that exist."""
    credentials = Credentials(folder)
    target = credentials.folder
    try:
        # An empty folder is kept, since it may be a volume, a link or the working folder.
        target.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target) as staging:
            # Counted with the staging folder in place, so that two writers cannot mix their keys.
            if len(os.listdir(target)) > 1:
                raise errors.AlreadyExistsError(f"{target} is in use: credentials need a new or empty folder")
            target.chmod(0o700)
            for name, content in files.items():
                Path(staging, name).touch(0o600)
                Path(staging, name).write_bytes(content)
            for name in files:
                Path(staging, name).rename(target / name)
    except OSError as error:
        raise errors.FailedPreconditionError(
            f"cannot write credentials to {target}: {error.strerror}"
        ) from None
    return credentials
