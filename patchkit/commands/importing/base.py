"""Which releases to try as the base of a diff, the likeliest and cheapest first."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from packaging.version import InvalidVersion

from patchkit.base import progress
from patchkit.base.errors import Unavailable
from patchkit.base.tree import MAIN, Tree, split_path
from patchkit.commands.importing.sources import Incoming
from patchkit.diffs.hunks import has_blob_id
from patchkit.diffs.lines import split_lines
from patchkit.diffs.model import Diff, FileDiff
from patchkit.manifest.versions import parse_version
from patchkit.omp.releases.published import Published, cached_versions, is_cached

MOST_DOWNLOADS = 6
_SAMPLED_FILES = 30
_FIRST_STRIDE = 3


class Releases:
    """The releases that one import opens. It downloads only a few, whatever the number of diffs."""

    def __init__(self, installed: str | None, open_release: Callable[[str], Published | None]) -> None:
        self._installed = installed
        self._open = open_release
        self._downloads: set[str] = set()

    def candidates(self, patch: Incoming, diff: Diff) -> Iterator[tuple[str, Published]]:
        """Yield each release once. Nothing is fetched before it is asked for."""
        tried: dict[str, Published | None] = {}
        for version in self._versions(patch, diff, tried):
            if version not in tried:
                tried[version] = release = self._opened(version, diff)
                if release is not None:
                    yield version, release

    def _versions(self, patch: Incoming, diff: Diff, tried: Mapping[str, Published | None]) -> Iterator[str]:
        installed = [self._installed] if self._installed else []
        yield from filter(None, [patch.named_version])
        if patch.origin is not None:  # It can be ported from there, to any release that is near.
            yield from installed
            return
        at_hand = [*installed, *(version for version in _cached_releases() if _is_cached(version, diff))]
        if claims := _claimed_hashes(diff):
            yield from (version for version in at_hand if _has_hashes(self._open(version), claims))
        yield from at_hand
        if len(self._downloads) >= MOST_DOWNLOADS:
            return
        order = list(self._dates)
        if patch.date and (earlier := sum(date <= patch.date for date in self._dates.values())):
            # A mail has the date on which the commit was written, and it may have been rebased since.
            yield from order[earlier - 1 : earlier + 1]
        yield from order[-1:]
        found: dict[int, set[tuple[str, str]]] = {}
        while len(self._downloads) < MOST_DOWNLOADS:
            for at, version in enumerate(order):
                if at not in found and (release := tried.get(version)) is not None:
                    found[at] = _old_lines_in(release, diff)
            untried = [at for at, version in enumerate(order) if version not in tried]
            if (guess := _next_guess(found, untried)) is None:
                return
            yield order[guess]

    def _opened(self, version: str, diff: Diff) -> Published | None:
        if version != self._installed and version not in self._downloads and not _is_cached(version, diff):
            if len(self._downloads) >= MOST_DOWNLOADS:
                return None
            self._downloads.add(version)
            progress.step(
                f"Trying OMP {version} as the base (download {len(self._downloads)} of {MOST_DOWNLOADS} at most)"
            )
        return self._open(version)

    @cached_property
    def _dates(self) -> dict[str, datetime]:
        from patchkit.omp.releases.registry import release_dates

        progress.step("Asking the registry for OMP's releases")
        with suppress(Unavailable):
            dates = {version: time for version, time in release_dates().items() if "-" not in version}
            order = sorted(filter(_is_version, dates), key=parse_version)
            return {version: datetime.fromisoformat(dates[version]) for version in order}
        return {}


def _cached_releases() -> list[str]:
    """The newest first."""
    return sorted(filter(_is_version, cached_versions()), key=parse_version, reverse=True)


def _is_cached(version: str, diff: Diff) -> bool:
    return all(is_cached(package, version) for package in {MAIN, *(split_path(path)[0] for path in diff.paths)})


def _is_version(text: str) -> bool:
    with suppress(InvalidVersion):
        return bool(parse_version(text))
    return False


def _first_changes(diff: Diff) -> list[FileDiff]:
    """A sample of the changes that start from a file of the base, and not from an earlier commit's."""
    seen: set[str | None] = {None}
    first = []
    for file in (file for commit in diff.commits for file in commit):
        first += [file] * (file.old_path not in seen)
        seen |= {file.old_path, file.new_path}
    return first[:: len(first) // _SAMPLED_FILES + 1]


def _claimed_hashes(diff: Diff) -> dict[str, str]:
    return {file.old_path: file.old_blob for file in _first_changes(diff) if file.old_path and file.old_blob}


def _has_hashes(tree: Tree | None, claims: dict[str, str]) -> bool:
    return tree is not None and all(path in tree and has_blob_id(tree[path].data, claims[path]) for path in claims)


def _old_lines_in(tree: Tree, diff: Diff) -> set[tuple[str, str]]:
    """Those lines of the diff's old side that a tree has, each with its file."""
    found = set()
    for file in _first_changes(diff):
        if file.old_path and (there := tree.get(file.old_path)):
            present = {line.strip() for line in split_lines(there.data)}
            found |= {(file.old_path, line) for hunk in file.hunks for line in hunk.old if line.strip() in present}
    return found


def _next_guess(found: dict[int, set[tuple[str, str]]], untried: list[int]) -> int | None:
    """Go back in growing strides until a release is too early, and from then on halve the gap after it."""

    def is_too_early(at: int) -> bool:
        later, earlier = (
            [found[other] - found[at] for other in found if (other > at) == side] for side in (True, False)
        )
        return len(set().union(*later)) > len(set().union(*earlier))

    if not found:
        return max(untried, default=None)
    oldest = min(found)
    if (low := max(filter(is_too_early, found), default=None)) is not None:
        high = min(at for at in found if at > low)
        if gap := [at for at in untried if low < at < high]:
            return gap[len(gap) // 2]
    elif older := [at for at in untried if at < oldest]:
        return min(older, key=lambda at: abs(oldest - at - _FIRST_STRIDE * (max(found) - oldest + 1)))
    # The lines may have stood in only a few releases, between two that were tried.
    return max(untried, key=lambda at: min(abs(at - other) for other in found), default=None)
