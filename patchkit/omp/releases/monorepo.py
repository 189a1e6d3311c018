"""OMP's packages at a commit of its monorepo, or of a fork. Only git's objects are read, never the work tree."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, File, join_path

_CLONE = "Name a complete clone of OMP."


class _Blob(NamedTuple):
    id: str
    executable: bool


class Repository:
    def __init__(self, folder: Path) -> None:
        try:
            import git
        except ImportError:
            raise PatchkitError("git is not on PATH.", "Install git.") from None
        try:
            # Kept, since collecting it would end the process that reads objects.
            self._repository = git.Repo(folder, search_parent_directories=True, expand_vars=False)
        except git.GitError:
            raise PatchkitError(f"{folder} is not a git repository.", _CLONE) from None
        self.folder = folder
        self._git = self._repository.git
        # Or a GIT_DIR in the environment, as in a git hook, would win.
        self._git.update_environment(GIT_DIR=str(self._repository.git_dir))

    def run(self, *arguments: str) -> str:
        """Return what a git command prints."""
        status, output, complaint = self._git.execute(
            ["git", *arguments], with_extended_output=True, with_exceptions=False
        )
        if status and complaint:
            raise PatchkitError(f"git cannot read {self.folder}: {complaint}", _CLONE)
        return str(output)

    def read(self, blob: str) -> bytes:
        try:
            return bytes(self._git.get_object_data(blob)[3])
        except ValueError:
            raise PatchkitError(f"{self.folder} lacks its object {blob}.", _CLONE) from None

    def _resolve(self, ref: str) -> str:
        return self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def commit(self, ref: str) -> "Commit":
        if commit := self._resolve(ref):
            return Commit(self, commit)
        raise PatchkitError(f"{self.folder} has no commit {ref!r}.", "Name a tag, a branch or a commit.")

    def release(self, version: str) -> "Commit":
        """The commit of a release's tag. Clones of forks often have no tags, so else the one that set the version."""
        subject = f"--grep=^chore: bump version to {re.escape(version)}( |$)"
        if commit := (
            self._resolve(f"refs/tags/v{version}")
            or self._resolve(f"refs/tags/{version}")
            or self.run("rev-list", "--all", "--max-count=1", "--extended-regexp", subject)
        ):
            return Commit(self, commit)
        raise PatchkitError(
            f"{self.folder} has neither a tag v{version} nor a commit that bumps the version to {version}.",
            "Run `git fetch --tags` there, or name a commit with --ref.",
        )


class Commit(Mapping[str, File]):
    """Every file under `packages/`, by its tree path, whether or not it would be published."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.id = commit
        self._repository = repository
        self.descriptions: dict[str, dict[str, Any]] = {}  # Each package's package.json.
        self._blobs: dict[str, _Blob] = {}
        listing = repository.run("ls-tree", "-rz", "--full-tree", commit, "packages/")
        folders: dict[str, dict[str, _Blob]] = {}
        # Regular files only: links and submodules are never packed.
        for mode, blob, folder, inner in re.findall(r"100(\d+) blob (\w+)\tpackages/([^/\0]+)/([^\0]+)", listing):
            folders.setdefault(folder, {})[inner] = _Blob(blob, mode == "755")
        for blobs in folders.values():
            with suppress(KeyError, TypeError, ValueError, AttributeError):  # Not a package.
                description = json.loads(repository.read(blobs["package.json"].id))
                # A fork may publish under a scope of its own.
                package = description["name"].rpartition("/")[2]
                self.descriptions[package] = description
                self._blobs |= {join_path(package, inner): blob for inner, blob in blobs.items()}
        if MAIN not in self.descriptions:
            raise PatchkitError(f"{repository.folder} has no {MAIN} under packages/ at {commit[:10]}.", _CLONE)
        self.version = str(self.descriptions[MAIN].get("version"))

    def entry(self, path: str) -> _Blob | None:
        """A file's id and mode, without reading it."""
        return self._blobs.get(path)

    def id_of(self, file: File | None) -> str | None:
        """The id that this repository would give a file."""
        algorithm = "sha1" if len(self.id) == 40 else "sha256"
        return file and hashlib.new(algorithm, b"blob %d\0%b" % (len(file.data), file.data)).hexdigest()

    def __getitem__(self, path: str) -> File:
        blob = self._blobs[path]
        return File(self._repository.read(blob.id), blob.executable)

    def __contains__(self, path: object) -> bool:
        return path in self._blobs

    def __iter__(self) -> Iterator[str]:
        return iter(self._blobs)

    def __len__(self) -> int:
        return len(self._blobs)
