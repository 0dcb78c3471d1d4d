"""Recognises an operating system by its name or by the paths of a traceback."""

from __future__ import annotations

import re

from noxrig_bot.fields.in_use import first_in_use

_LINUX = (
    r"linux|[kxl]?ubuntu|debian|cent ?os|fedora|rhel|red ?hat|(?:open)?suse|manjaro|gentoo|nixos|raspbian"
    r"|raspberry pi os|pop!?[_ ]?os|almalinux|archlinux|linuxmint|wsl"
    r"|(?-i:Arch|Mint|Alpine|Rocky|Kali)(?![\w-]*[:=])"
)
_MACOS = (
    r"mac ?os ?x?|os ?x|darwin|macbook|imac|mac (?:mini|studio|pro|m\d)|apple (?:silicon|m\d)"
    r"|(?-i:Mac)(?! add)|high sierra|mojave|catalina(?= ?\(?10)|big sur|monterey|ventura|sonoma"
)
_WINDOWS = (
    r"(?-i:Windows|WINDOWS)(?! of )|win(?:dows?)?[ -]?(?:7|8|10|11|xp|server)(?![\d_])|win32(?<=on win32)"
    r"|windows(?= (?:pc|laptop|machine|desktop|notebook|computer|box|system|user|os|x64|64)\b)"
)
# In lower case these are also ordinary words, so they need a cue.
_CUED = (
    r"(?:on|under|using|use|running|for|my|is|in|with|bit|os) (?:an? |my )?"
    r"(?:(?P<windows_cued>windows)(?! of| ?[=(:])|(?P<macos_cued>(?-i:mac)(?! add)))"
)
_PATHS = (
    r"(?P<windows_path>(?<![\w%])[a-z]:(?:\\{1,2}[\w$]|/\w[\w .-]{0,40}/)"
    r"|\\(?:appdata|site-packages)\\)"
    r"|(?P<macos_path>/(?<![\w:]/)(?-i:Users/|Library/|Applications/|System/Library|private/var/|opt/homebrew/"
    r"|usr/local/Cellar/))"
    r"|(?P<linux_path>/(?<![\w.]/)(?:home/|root/|opt/conda/|usr/lib|usr/local/(?:lib/python|cuda)|content/|mnt/)"
    r"|/dist-packages/)"
)
_IN_TEXT = re.compile(
    rf"(?<![a-z_])(?=[a-z])(?:(?P<linux>{_LINUX})|(?P<macos>{_MACOS})|(?P<windows>{_WINDOWS})|{_CUED})(?![a-z_])"
    rf"|(?=[/\\]|.:)(?:{_PATHS})|^\W{{0,2}}(?P<windows_alone>windows)\W{{0,2}}$",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_IN_ANSWER = re.compile(
    rf"(?<![a-z])(?:(?P<linux>{_LINUX}|ubunt|arch\b|mint|alpine|rocky|kali|sles|jetpack|l4t)"
    rf"|(?P<macos>{_MACOS}|mac\b|sierra|mojave|catalina|big sur|monterey|ventura|sonoma|sequoia)"
    r"|(?P<windows>win(?:d[a-z]{2,4})?(?![a-z])))",
    re.IGNORECASE | re.ASCII,
)
_WHEEL_TAG = re.compile(r"-(?:cp|py|pp)\d{1,3}-[\w.-]{1,100}")
# A template's list of choices, left as it was.
_CHOICES = re.compile(
    r"(?i)(?:(?:linux|ubuntu|windows|mac ?os|mac|osx) ?(?:[/|]|, or|,| or) ?){2}(?:linux|windows|mac)\w*"
)


def _system(mention: re.Match[str] | None) -> str | None:
    return None if mention is None else str(mention.lastgroup).partition("_")[0]


def in_answer(answer: str) -> str | None:
    return _system(_IN_ANSWER.search(_CHOICES.sub("", answer)))


def in_text(text: str) -> str | None:
    return _system(first_in_use(_IN_TEXT.finditer(_CHOICES.sub("", _WHEEL_TAG.sub("", text)))))
