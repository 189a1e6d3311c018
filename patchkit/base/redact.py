"""Takes keys out of text before it is shown or logged: those that the caller knows, and those that their place betrays.

Every pattern is compiled on first use, and takes time in proportion to the text.
"""

import re
from collections.abc import Iterable

HIDDEN = "[secret]"
# A shorter value is no key. Below the second length it may well be a word, and counts only where it stands alone.
_SHORTEST_SECRET, _SHORTEST_KEY = 4, 8

_SLASH = r"\\*/"  # JSON may write `\/`
_WEB_ADDRESS = rf"(?i)\b(https?:{_SLASH}{_SLASH}[^\s/\\\"'<>`?#]*+)((?:[^\s\"'<>`\\]|\\++/)*+)"
_LOGINS = (
    rf"(?<=:)({_SLASH}{_SLASH})[^\s/\\\"<>`?#]+(?=@)",
    # A password with a `/`, `?` or `#` of its own. A port and then a package's name is none.
    rf"(?<=:)({_SLASH}{_SLASH})[\w.%+~-]++:(?!\d+\\*[/?#])[^\s\"<>`@]{{1,200}}+(?=@)",
    # With no scheme. `npm:name@1.2.3` and `mailto:me@example.org` are none.
    r"(?<![\w.%+~@-])()(?!(?:npm|mailto|file|link|workspace):)[\w.%+~-]++:(?![/\\@])[^\s\"'<>`]{1,200}"
    r"(?<!/)(?=@(?![v^~]?\d+\.\d+\.\d+(?!\.\d))[\w\[])",
)
_LABELLED = (
    r"(?i)([?&;][\w.-]{0,40}?(?:key|token|secret|password|passwd|auth|sig|signature|credential)=)[^\s&#\"'<>`\\]+"
    r"(?:\\+/[^\s&#\"'<>`\\]*)*",
    r"(?i)(\b_(?:authToken|auth|password) ?= ?)\S+",
    r"\b((?:Bearer|Basic) )(?=[a-zA-Z]*+\.?[\w+=~])[\w.+/\\=~-]{8,}",
    r"(?<![\w./\\-])()(?:sk-[\w-]{20,}|(?:npm|gh[pousr])_[a-zA-Z0-9]{30,})",
)
# What a generator makes: a UUID, or a long run of letters and digits that is no word.
_TOKEN = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|(?<![^\W_])(?=[a-zA-Z]*+\d)(?=\d*+[a-zA-Z])[a-zA-Z0-9]{16}"
# A commit's id looks like a token, and is needed to tell which address failed.
_BEFORE_A_COMMIT = ("commit", "commits", "compare", "blob", "tree", "raw")
# The longer parts of services' own paths.
_ORDINARY_PARTS = (
    "responses", "completions", "anthropic", "backend-api", "compatible-mode", "services", "generation",
    "text-generation", "multimodal-generation", "deployments", "repository", "artifactory", "registry", "packages",
)  # fmt: skip


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Return `text` without `secrets`, and without whatever else stands where keys do."""
    text = redact_known(text, secrets)
    for pattern in (*_LOGINS, *_LABELLED):
        text = re.sub(pattern, rf"\1{HIDDEN}", text)
    return re.sub(_WEB_ADDRESS, lambda address: address[1] + _without_tokens(address[2]), text)


def redact_known(text: str, secrets: Iterable[str]) -> str:
    """Return `text` without `secrets`, however they are escaped. For public addresses, whose ids look like keys."""
    # A header's value may be a scheme and a key, of which a service quotes only the key.
    values = {value for secret in secrets for value in [secret.strip(), *secret.split()[-1:]]}
    patterns = [_spellings(v) for v in sorted(values, key=len, reverse=True) if len(v) >= _SHORTEST_SECRET]
    return re.sub("|".join(patterns), HIDDEN, text) if patterns else text


def secrets_in_address(address: str) -> list[str]:
    """Return each part of a configured address, a gateway's or a registry's, that may be a key. It may be malformed."""
    from urllib.parse import unquote

    parts = [address[start:end] for start, end in _secret_spans(address)]
    parts += [half for part in parts for half in part.split(":", 1)]
    return list(dict.fromkeys([*parts, *map(unquote, parts)]))


def redact_address(address: str) -> str:
    """Return a configured address with its scheme, its host and the ordinary parts of its path."""
    for start, end in reversed(_secret_spans(address)):
        address = address[:start] + HIDDEN + address[end:]
    return address


def _secret_spans(address: str) -> list[tuple[int, int]]:
    shape = r"(?s)(?:\w+://)?(?:(?P<login>[^/?]*|[^/?:]*:(?!\d+[/?]).*)@)?[^/?#]*(?P<path>[^?#]*)(?P<query>.*)"
    parts = re.fullmatch(shape, address)
    assert parts  # Any text has this shape.
    segments = re.compile(r"[^/]+").finditer(address, *parts.span("path"))
    values = re.compile(r"[?&#](?:[^=&#]*=(?=[^=&#]))?([^&#]+)").finditer(address, parts.start("query"))
    return [
        *([parts.span("login")] if parts["login"] else []),
        *(part.span() for part in segments if len(part[0]) >= _SHORTEST_KEY and part[0] not in _ORDINARY_PARTS),
        *(value.span(1) for value in values),
    ]


def _spellings(secret: str) -> str:
    """Return a pattern for a secret as it is, and as an address, JSON or HTML would write it."""
    pattern = "".join(c if c.isascii() and c.isalnum() else _escapes(c) for c in secret)
    if len(secret) < _SHORTEST_KEY:
        return rf"(?<!\w)(?<!\w[./-]){pattern}(?![./-]?\w)"
    return rf"(?<![a-zA-Z]){pattern}(?![a-zA-Z])" if secret.isalpha() else pattern


def _escapes(character: str) -> str:
    percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    code = ord(character)
    coded = rf"(?i:{percent}|\\{{1,2}}u{code:04x}|&#0*{code};|&#x0*{code:x};)"
    other = {" ": r"|\+", "+": "| ", "&": "|&amp;"}.get(character, "")
    return rf"(?:{coded}|\\{{0,3}}{re.escape(character)}{other})"


def _without_tokens(path: str) -> str:
    """Return what follows the host in an address that nobody has configured, so that only its look can tell."""
    # A registry's address and then a package. The former may hold a token of any look.
    path = re.sub(rf"^({_SLASH})[^?#@]+?(?=\\{{0,3}}/(?:@|%40)oh-my-pi)", rf"\1{HIDDEN}", path)
    parts = re.split(r"(\\{0,3}/|[?&=#])", path)
    for index in range(2, len(parts), 2):
        if re.search(_TOKEN, parts[index]) and parts[index - 2] not in _BEFORE_A_COMMIT:
            parts[index] = HIDDEN + parts[index][len(parts[index].rstrip(".,:;)")) :]
    return "".join(parts)
