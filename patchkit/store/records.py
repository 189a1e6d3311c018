"""What the store holds, and the checksummed files that hold it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint, content_of, digest
from patchkit.base.tree import MAIN, first_copy_path
from patchkit.manifest.model import Patch
from patchkit.store.migration import from_format_1

FORMAT = 2


class Change(NamedTuple):
    old: Fingerprint | None
    new: Fingerprint | None


class Choice(NamedTuple):
    """What the user asked for. It outlives conflicts and upgrades."""

    manifest: str | None  # None is the default manifest.
    on: list[str]
    off: list[str]
    only: list[str] | None  # None follows every enabled patch; an empty list is "reverted".


NO_CHOICE = Choice(None, [], [], [])


class Applied(NamedTuple):
    patch: Patch
    paths: list[str]  # Empty if upstream turned out to have it all.
    notes: list[str]  # How it was ported.
    cannot_run: dict[str, str]  # Those of its paths of which nothing can run, each with the reason.
    total: int = 0  # For a partial patch: how many changes it has,
    left_out: Sequence[str] = ()  # and where each one stands that does not fit.
    in_bundle: bool = False  # A bundle that patchkit 0.1 rebuilt holds it.

    @property
    def why_nothing_runs(self) -> str | None:
        if self.paths and all(first_copy_path(path) in self.cannot_run for path in self.paths):
            return ": ".join(min(self.cannot_run.items()))
        return None

    def checked_as(self, listed: Patch) -> "Applied":
        """The same patch, with the checks and the requirements that the manifest gives it now."""
        return self._replace(
            patch=self.patch._replace(verify=listed.verify, check=listed.check, requires=listed.requires)
        )

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"patch": self.patch.to_json()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Applied":
        applied = cls(**fields)
        return applied._replace(patch=Patch.from_json(fields["patch"]), left_out=tuple(applied.left_out))


class Record(NamedTuple):
    """An install's state."""

    versions: dict[str, str]  # Of the main package and of each patched sibling.
    choice: Choice
    patches: list[Applied]
    wiped_patches: list[Patch]  # Applied once, and since wiped by a reinstall or an upgrade.
    sources: dict[str, Change]  # From the published file to ours.
    entry: dict[str, Change]  # What makes a bundled release run those sources.
    unconfirmed: bool  # The "published" files are the ones first found.
    passed: list[str]  # The keys of the checks that these bytes have passed.
    rebuilt: bool = False  # In the entry's place stands a bundle that patchkit 0.1 rebuilt.

    @property
    def version(self) -> str:
        return self.versions[MAIN]

    @property
    def files(self) -> dict[str, Change]:
        return self.sources | self.entry

    @property
    def ids(self) -> list[str]:
        return [applied.patch.id for applied in self.patches]

    @property
    def stored_patches(self) -> list[Patch]:
        return [applied.patch for applied in self.patches] + self.wiped_patches

    def contents(self) -> dict[str, str | None]:
        """All that going back to this record needs: each file's hash with its path, and each patch's."""
        recipes = filter(None, (patch.recipe for patch in self.stored_patches))
        patches = dict.fromkeys(key for recipe in recipes for key in (recipe.diff, *recipe.files.values()) if key)
        return patches | {str(content_of(mark)): p for p, change in self.files.items() for mark in change if mark}

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "choice": self.choice._asdict(),
            "patches": [applied.to_json() for applied in self.patches],
            "wiped_patches": [patch.to_json() for patch in self.wiped_patches],
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Record":
        return cls(**fields)._replace(
            choice=Choice(**fields["choice"]),
            patches=[Applied.from_json(entry) for entry in fields["patches"]],
            wiped_patches=[Patch.from_json(entry) for entry in fields["wiped_patches"]],
            sources=_changes(fields["sources"]),
            entry=_changes(fields["entry"]),
        )


def published_record(version: str, choice: Choice) -> Record:
    return Record({MAIN: version}, choice, [], [], {}, {}, False, [])


class Operation(NamedTuple):
    number: int
    time: str
    command: str
    root: str
    on_path: bool  # The install was the `omp` on PATH.
    before: Record
    after: Record
    writes: dict[str, Change]
    checks: list[str]  # The checks that ran, and passed.
    rescued: dict[str, str]  # Where each overwritten hand edit was saved.

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"before": self.before.to_json(), "after": self.after.to_json()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Operation":
        before, after = Record.from_json(fields["before"]), Record.from_json(fields["after"])
        return cls(**fields)._replace(before=before, after=after, writes=_changes(fields["writes"]))


class Failure(NamedTuple):
    """How a patch has failed. It holds until a check of that kind passes."""

    kind: str
    message: str


def _changes(fields: dict[str, list[Fingerprint | None]]) -> dict[str, Change]:
    return {path: Change(*pair) for path, pair in fields.items()}


def seal(content: dict[str, Any]) -> bytes:
    """Two lines of JSON: the format and a checksum, then the content."""
    body = json.dumps(content, separators=(",", ":")).encode() + b"\n"
    return json.dumps({"format": FORMAT, "checksum": digest(body)}).encode() + b"\n" + body


def unseal(path: Path, remedy: str) -> dict[str, Any]:
    """`remedy` tells the user what to do if the file is damaged."""
    first, _, body = path.read_bytes().partition(b"\n")
    with suppress(ValueError, KeyError, TypeError):
        header = json.loads(first)
        if header["format"] > FORMAT:
            message = f"{path} was written by a newer patchkit (store format {header['format']})."
            raise PatchkitError(message, "Upgrade patchkit.")
        if header["format"] in (1, FORMAT) and header["checksum"] == digest(body):
            content: dict[str, Any] = json.loads(body)
            return from_format_1(content) if header["format"] == 1 else content
    raise PatchkitError(f"The state file {path} is damaged.", remedy)
