"""What there is to import in a file, standard input, a folder or an address, and what that says about each diff."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from patchkit.base.errors import PatchkitError, naming
from patchkit.base.tree import SCOPE, Tree
from patchkit.diffs.parse import MAX_DIFF_BYTES, Diff, PatchFile, decode, parse_diff
from patchkit.diffs.paths import package_of_patch_file
from patchkit.manifest.locations import read_limited

_SUFFIXES = (".patch", ".diff")
_VERSION = r"(?<![\d.])\d+\.\d+\.\d+(?!\.?\d)"
_LONGEST_ID = 48


class Incoming(NamedTuple):
    """One patch, as it arrives."""

    name: str  # For messages.
    file: PatchFile
    id: str  # Empty if nothing suggests one.
    summary: str = ""
    named_version: str | None = None
    date: datetime | None = None
    exported: dict[str, Any] | None = None  # All that an exported file says about it.
    origin: Tree | None = None  # The very files that it was made on, if they came with it.
    unpublished: Sequence[str] = ()  # Files that its source has left out already.


def read_diff(file: Path, tree: Tree) -> Diff:
    raw = read_limited(file)
    with naming(str(file)):
        return parse_diff(raw, tree, package_of_patch_file(file.name))


def read_source(source: str) -> list[Incoming]:
    if source == "-":
        return _patches_in(sys.stdin.buffer.read(MAX_DIFF_BYTES + 1), "standard input", "")
    if os.path.isdir(source):
        return [patch for path in _series(Path(source)) for patch in _patches_in_file(path)]
    if re.match(r"\w\w+://", source):
        from patchkit.base.redact import redact_address
        from patchkit.commands.importing.download import download, raw_address

        raw = download(address := raw_address(source))
        path = re.sub(r"/pull/(\d+)\.(diff|patch)$", r"/pr-\1", urlsplit(address).path)
        return _patches_in(raw, redact_address(source), unquote(path.rpartition("/")[2]))
    return _patches_in_file(Path(source))


def _patches_in_file(path: Path) -> list[Incoming]:
    # The name of a pipe, as in `<(git diff)`, says nothing.
    return _patches_in(read_limited(path), str(path), path.name if path.is_file() else "")


def _series(folder: Path) -> list[Path]:
    """Return the files that quilt's `series` lists, or else the folder's diffs by their names and numbers."""
    for listing in (folder / "series", folder / "patches" / "series"):
        if listing.is_file():
            return list(_listed(listing))
    paths = [path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and "-cover-letter" not in path.name]
    if not paths:
        raise PatchkitError(f"{folder} has no `series` file, and no file that ends in .patch or .diff.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))


def _listed(listing: Path) -> Iterator[Path]:
    entries = [re.sub(r"(^|\s)#.*", "", line).strip() for line in decode(read_limited(listing)).splitlines()]
    if not any(entries):
        raise PatchkitError(f"{listing} lists no patch.")
    for number, entry in enumerate(entries, 1):
        name = re.sub(r"\s+-p\d+\b", "", entry)
        if name.endswith(" -R"):
            raise PatchkitError(
                f"{listing}:{number}: a reversed patch cannot be imported.", "Make it the right way round."
            )
        if name:
            yield listing.parent / name


def _patches_in(raw: bytes, name: str, file_name: str) -> list[Incoming]:
    with naming(name):
        head = decode(raw)[: 1 << 16]
    if "patchkit-export" in head:
        from patchkit.manifest.exported import is_exported, read_exported

        if is_exported(head):
            return [_exported(*patch, name) for patch in read_exported(decode(raw), name)]
    with naming(name):
        file = PatchFile(raw, package_of_patch_file(file_name))
    subject, date = _subject_and_date(head)
    version = re.search(_VERSION, file_name)
    return [Incoming(name, file, suggested_id(file_name, subject), subject, version and version[0], date)]


def _exported(fields: dict[str, Any], diff: bytes, name: str) -> Incoming:
    with naming(name := f"{fields['id']} in {name}"):
        return Incoming(name, PatchFile(diff), fields["id"], _one_line(fields.get("summary", "")), exported=fields)


def _one_line(text: str) -> str:
    """A stranger's words will be printed on the user's terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _subject_and_date(head: str) -> tuple[str, datetime | None]:
    if not head.startswith(("From ", "From:", "Subject:", "Date:")):
        return "", None
    from email import message_from_string, policy
    from email.utils import parsedate_to_datetime

    mail = message_from_string(re.split(r"\r?\n\r?\n", head, maxsplit=1)[0], policy=policy.default)
    subject = _one_line(re.sub(r"^(\s*\[[^]]*])+", "", str(mail["Subject"] or "")))
    with suppress(ValueError):
        date = parsedate_to_datetime(str(mail["Date"]))
        return subject, date if date.tzinfo else date.replace(tzinfo=UTC)
    return subject, None


def suggested_id(file_name: str, subject: str) -> str:
    """A file's name less its number, version and ending; where that is only a hash or a number, the mail's subject."""
    stem = re.sub(
        rf"(?i)^(v\d+-)?\d+[-_]|^{SCOPE}(%2F|__|\+|/)|{_VERSION}|(\.(patch|diff|txt|mbox|eml))+$", "", file_name
    )
    for text in (re.sub(r"^[0-9a-f]{7,}$|^\d+$", "", stem), subject):
        if words := "-".join(re.findall(r"[a-z0-9]+", text.lower())):
            return words if len(words) <= _LONGEST_ID else words[: _LONGEST_ID + 1].rsplit("-", 1)[0]
    return ""
