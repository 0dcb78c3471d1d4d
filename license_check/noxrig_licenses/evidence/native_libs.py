"""Identifies the native libraries in a wheel, and knows the licences of common system libraries."""

from __future__ import annotations

import posixpath
import re

from noxrig_licenses import spdx

# Wheel repair tools copy these from the build machine, and their notices stay behind.
_SYSTEM = {
    r"gfortran|gomp|gcc_s\w*|stdc\+\+|atomic": "GPL-3.0-or-later WITH GCC-exception-3.1",
    r"quadmath|keyutils|x?crypt|gcrypt|gpg-error|systemd|udev|asound|attr|acl|numa|mount|blkid|iconv|intl"
    r"|g(lib|object|io|module|thread)|gnutls|tasn1|pulse[\w-]*|sndfile|mpg123|fribidi": "LGPL-2.1-or-later",
    r"gmp|nettle|hogweed|idn2|unistring|dw|elf": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    r"mpfr|mpc": "LGPL-3.0-or-later",
    r"readline|gdbm": "GPL-3.0-or-later",
    r"krb5(support)?|k5crypto|gssapi_krb5|com_err|brotli\w+|ffi|expat|xml2|xslt|lcms2|nghttp[23]|xcb[\w-]*"
    r"|harfbuzz|psl": "MIT",
    r"X(au|dmcp)": "MIT-open-group",
    r"pcre2?|ssh2|uuid|webp\w*|sharpyuv|ogg|vorbis\w*|opus\w*|FLAC|openblas\w*|snappy": "BSD-3-Clause",
    r"lz4|openjp2|aec": "BSD-2-Clause",
    r"zstd|cap": "BSD-3-Clause OR GPL-2.0-only",
    r"freetype": "FTL OR GPL-2.0-or-later",
    r"z|zlib1?": "Zlib",
    r"bz2": "bzip2-1.0.6",
    r"lzma": "0BSD OR LicenseRef-Public-Domain",
    r"selinux|sepol": "LicenseRef-Public-Domain",
    r"sqlite3": "blessing",
    r"png\d*": "libpng-2.0",
    r"jpeg": "IJG AND BSD-3-Clause AND Zlib",
    r"tiff": "libtiff",
    r"pq": "PostgreSQL",
    r"ldap(_r)?|lber": "OLDAP-2.8",
    r"sasl2": "BSD-Attribution-HPND-disclaimer",
    r"sodium": "ISC",
    r"curl": "curl",
    r"(msvc[pr]|vcruntime|vcomp|concrt)\d+\w*": "LicenseRef-Proprietary",
}


def is_extension(path: str) -> bool:
    """Whether this is a Python module, which is the package's own code."""
    name = posixpath.basename(path)
    tagged = re.search(r"\.(cpython|abi3|pypy|graalpy)", name)
    return bool(tagged) or (name.endswith(".so") and not name.startswith("lib") and not is_copied(path))


def is_copied(path: str) -> bool:
    """Whether a wheel repair tool put it there."""
    return posixpath.dirname(path).endswith((".libs", ".dylibs"))


def library_name(path: str) -> str:
    """Return a library's name without hash or version: libssl for pkg.libs/libssl-3e69114b.so.1.1."""
    stem = posixpath.basename(path).partition(".")[0]
    return re.sub(r"(-([0-9a-f]{8,32}|r?\d+(_\d+)?|x64))+$|_(x86_64|arm64|aarch64|x64)$", "", stem)


def system_terms(path: str) -> spdx.Expression | None:
    name = library_name(path).removeprefix("lib")
    if name in ("ssl", "crypto"):
        major = re.search(r"(?:\.so\.|\.|-)(\d)(?:[._-]|$)", posixpath.basename(path))
        return (
            spdx.parse("Apache-2.0" if int(major[1]) >= 3 else "OpenSSL")
            if major and major[1] in "0134"
            else None
        )
    return next((spdx.parse(terms) for names, terms in _SYSTEM.items() if re.fullmatch(names, name)), None)
