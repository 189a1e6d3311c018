"""npm's versions against packaging's specifiers, and the choice of a variant."""

import re
from collections.abc import Sequence
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

_NPM_VERSION = re.compile(r"(\d+(?:\.\d+){0,2})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
_LAST = 10**9


def parse_version(text: str) -> Version:
    """Order versions as npm does. A pre-release falls just below its release, so that ranges leave no gap for it."""
    if not (match := _NPM_VERSION.fullmatch(text)):
        raise InvalidVersion(text)
    parts = [int(part) for part in match[1].split(".")]
    if match[2] and any(parts):
        while not parts[-1]:
            parts.pop()
        parts[-1] -= 1
        parts += [_LAST] * (4 - len(parts))
        # Numbers sort below words, and a word below any longer one that it begins.
        for word in match[2].split("."):
            parts += [1, int(word) + 1] if word.isdecimal() else [2, *word.encode(), 1]
    return Version(".".join(map(str, parts)))


def parse_range(text: str) -> SpecifierSet:
    return SpecifierSet(_NPM_VERSION.sub(lambda match: str(parse_version(match[0])), text))


def contains(specifier: str, version: str) -> bool:
    return parse_version(version) in parse_range(specifier)


def _newest_named(variant: dict[str, Any]) -> Version:
    named = [clause.version.removesuffix(".*") for clause in parse_range(variant.get("omp", ""))]
    return max(map(Version, named), default=Version("0"))


def _base(variant: dict[str, Any]) -> Version:
    return parse_version(variant["base"])


def choose_variant(variants: Sequence[dict[str, Any]], version: str) -> dict[str, Any] | None:
    """Of the variants for this release, take the one made nearest below it. Past them all, take the newest."""
    release = parse_version(version)

    if fitting := [variant for variant in variants if contains(variant.get("omp", ""), version)]:
        based = [variant for variant in fitting if "base" in variant]
        if below := [variant for variant in based if _base(variant) <= release]:
            return max(below, key=_base)
        return next((variant for variant in fitting if "base" not in variant), None) or min(based, key=_base)
    newest = max(reversed(variants), key=_newest_named, default=None)
    return newest if newest and release >= _newest_named(newest) else None
