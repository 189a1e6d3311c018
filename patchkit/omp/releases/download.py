"""Filling the cache of published files from the registry, several packages at a time."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import Unavailable
from patchkit.base.tree import MAIN
from patchkit.omp.machine import reporting_full
from patchkit.omp.releases import limits
from patchkit.omp.releases.clients import NotPublished, empty_project
from patchkit.omp.releases.packs import tarball_files, write_pack
from patchkit.omp.releases.registry import download_tarball, require_version

# Each is an npm of some 100 MB.
_MOST_AT_ONCE = 8


def download_packs(paths: Mapping[tuple[str, str], Path]) -> None:
    """Write a pack for each package and version, or tell `limits` why it cannot be had."""
    versions = sorted({require_version(version) for _, version in paths})
    message = f"Fetching the published files of OMP {', '.join(versions)}"
    with progress.counting(message, len(paths)) as advance, ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        try:
            for download in as_completed([pool.submit(_download, *release, path) for release, path in paths.items()]):
                download.result()
                advance()
        except BaseException:
            limits.current.deadline = 0  # Ends the other downloads, which the pool would wait for.
            raise


def _download(package: str, version: str, path: Path) -> None:
    try:
        with empty_project() as scratch:
            tarball = download_tarball(package, version, scratch)
            with reporting_full(path.parent.parent):
                write_pack(path, tarball_files(tarball))
    except Unavailable as error:
        # A mirror may have today's release in a minute. Upstream publishes the siblings first, so those stay missing.
        final = isinstance(error, NotPublished) and package != MAIN
        limits.current.had_trouble |= not isinstance(error, NotPublished)
        limits.remember_failure(f"{package}@{version}", limits.Failure(error.message, final))
