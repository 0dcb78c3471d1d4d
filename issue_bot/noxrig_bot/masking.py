"""Finds secrets in text and masks them, in linear time and with the standard library alone."""

from __future__ import annotations

import re

__all__ = ["MASK", "is_secret_name", "mask_secrets"]

MASK = "***"

# Known by their shape, wherever they stand.
_TOKENS = {
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}",
    "GitLab": r"gl(?:pat|ptt|dt|rt|cbt|oas|soat)-[\w.-]{16,}",
    "PyPI": r"pypi-Ag[\w-]{16,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "Hugging Face": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "Slack": r"(?:xox[abeprs]|xapp)-[\w-]{10,}",
    "Slack and Discord webhooks": r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/[\w/-]{20,}",
    "OpenAI and Anthropic": r"sk-[\w-]{20,}",
    "Stripe": r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}",
    "SendGrid": r"SG\.[\w-]{16,64}\.[\w-]{16,}",
    "Docker Hub": r"dckr_[po]at_[\w-]{20,}",
    "DigitalOcean": r"do[opr]_v1_[a-f0-9]{32,}",
    "Databricks": r"dapi[a-f0-9]{32,}",
    "Vault": r"hv[sbr]\.[\w-]{20,}",
    "NVIDIA": r"nvapi-[\w-]{20,}",
    "Artifactory": r"AKCp[A-Za-z0-9]{40,}|cmVmdGtu[A-Za-z0-9]{40,}",
    "Weights & Biases": r"wandb_v1_\w{20,}",
    "JSON web token": r"eyJ[\w-]{10,}(?:\.[\w-]*){0,4}",
}
_SECRET_WORDS = (
    r"token|secret|passw(?:or)?d|passphrase|credentials?"
    r"|(?:api|access|account|private|secret|signing|license|encryption)[_-]?key"
)
_VALUE = r"""(?:"[^"\n]{1,512}"|'[^'\n]{1,512}'|["']?[^\s"'&]+)"""

# The group `keep` of each pattern is the context that gives a secret away; the rest is the secret.
_PATTERNS = (
    r"(?P<keep>)-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)",
    rf"(?P<keep>)(?:(?<![A-Za-z0-9])|(?=gh[pousr]_|github_pat_|AKIA))(?:{'|'.join(_TOKENS.values())})",
    r"(?P<keep>://)[^\s/]+(?=@)",
    r"(?P<keep>/(?:t|token)/)[\w-]{16,}",
    r"(?i)(?P<keep>[?&](?:key|sig|signature|auth|code|x-(?:amz|goog)-signature)=)[^\s&\"']+",
    rf"(?i)(?P<keep>authorization[\"']?[:=] {{0,4}}[\"']?(?:(?:bearer|basic|token) )?){_VALUE}",
    r"(?i)(?P<keep>\b(?:bearer|token|key|secret|password) )(?=[a-z_.-]{0,40}\d)[\w.~+/=-]{16,}",
    r"(?i)(?P<keep>cookie: )[^\n]+",
    rf"(?i)(?P<keep>(?:{_SECRET_WORDS}|_(?:key|pass|pwd|pat|auth))"
    rf"[\"']?[ \t]{{0,4}}[:=][ \t]{{0,4}}){_VALUE}",
    rf"(?i)(?P<keep>--[a-z-]{{0,20}}?(?:{_SECRET_WORDS}) |password is ){_VALUE}",
    r"(?P<keep>(?:-u|--user) [^\s:]{1,64}:)(?!\d+\b)\S+",
)
_SECRETS = tuple(re.compile(pattern, re.ASCII) for pattern in _PATTERNS)
_NAME = re.compile(
    rf"(?i)(?:{_SECRET_WORDS})s?(?![a-z])|(?<![a-z])(?:key|pass|pat|auth|cookie|dsn|jwt)(?![a-z])|[_-]pwd$"
)


def mask_secrets(text: str) -> str:
    """Replace tokens, keys, passwords and the credentials in URLs with `MASK`."""
    for pattern in _SECRETS:
        text = pattern.sub(rf"\g<keep>{MASK}", text)
    return text


def is_secret_name(name: str) -> bool:
    """Whether an environment variable's name suggests that its value is a secret."""
    return _NAME.search(name) is not None
