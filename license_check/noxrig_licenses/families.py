"""Groups licence ids into families, and tells the restrictive ones from the rest."""

from __future__ import annotations

import re

GNU = ("GPL", "LGPL", "AGPL")
_RESTRICTIVE = re.compile(
    r"[AL]?GPL|GFDL|NGPL|MPL|NPL|EPL|EUPL|CDDL|CPA?L|IPL|OSL|RPL|CECILL(?!-B)|QPL|APSL|MS-RL|Sleepycat|ODbL"
    r"|NPOSL|SPL|RPSL|SISSL|NASA|Nokia|Motosoto|Watcom|OSET|SimPL|CAL$|CDLA-Sharing|CERN-OHL-[SW]|copyleft-next"
    r"|CC-BY-|SSPL|BUSL|Elastic|PolyForm|FSL|Parity|Hippocratic|Aladdin|LicenseRef-(?!Public-Domain$)"
)


def family(license_id: str) -> str:
    if license_id.startswith(("Python-2", "PSF-", "CNRI-Python")):
        return "PSF"
    if license_id.startswith(("BSD-", "0BSD")):
        return "BSD"
    if license_id.startswith(("HPND", "MIT-CMU")):
        return "HPND"
    return license_id if license_id.startswith("LicenseRef-") else re.sub(r"-\d.*|\+", "", license_id)


def is_restrictive(license_id: str) -> bool:
    """Whether a licence is copyleft, limits use, or is a custom one."""
    return bool(_RESTRICTIVE.match(family(license_id)))
