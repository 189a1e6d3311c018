"""What the launcher calls when the install has changed: bring the patches back, and note how things stand."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import locket

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.redact import redact
from patchkit.base.tree import split_path
from patchkit.commands.launcher.private import download_in_background, replace_private
from patchkit.commands.launcher.restore import LastApplied, last_applied, missing_patches, observe, restore
from patchkit.commands.launcher.script import TEMPLATE, renew_launcher
from patchkit.commands.launcher.stamps import Outcome, link_chain, read_record, records_folder, write_record
from patchkit.commands.upgrade.note import half_done_warning
from patchkit.engine.checks import failure_key
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.locations import user_manifest
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import needs_private, version_of
from patchkit.omp.install.on_path import Original, identify, launcher_link
from patchkit.omp.install.private import find_private, package_in, private_folder
from patchkit.omp.releases import limits
from patchkit.store.store import Store

# A reinstall replaces a whole package, so a few of our files in each show it, and the launcher stays quick.
_STAMPED_PER_PACKAGE = 2
# A start waits less for the registry than other commands do, because the checks come on top.
_SILENCE_SECONDS, _REGISTRY_SECONDS = 4, 6
_UNKNOWN_STORE = "unknown"
_MEND_OR_STOP = "Run `patchkit apply` to mend that, or `patchkit launcher remove`."


class OutOfTime(BaseException):
    """Unwinds like Ctrl-C, past all that handles errors."""


class Refresh:
    """One look at the real `omp`, as PATH spells it. `say` gets each line as soon as it is known."""

    def __init__(self, spelled: str, say: Callable[[str], None], hurried: bool = False) -> None:
        self._command, self._say, self._hurried = Path(spelled).absolute(), say, hurried
        # fnm gives each shell its own symlink to the folder, and they share one record. A private install has its own.
        self._keys = [os.path.realpath(self._command.parent), spelled]
        self._key = self._keys[0]
        self._files = [*link_chain(Path(self._key, self._command.name)), TEMPLATE]
        self._outcome = Outcome()

    def run(self, launcher: Path | None, always: bool = False) -> str:
        """Return what `omp` lacks, if anything. Whatever goes wrong becomes such a warning, since it has to start."""
        self._limit_waiting()
        try:
            state_was_lost = not os.path.lexists(launcher_link())
            with _locked():
                with suppress(PatchkitError, OSError):  # The launcher as it is will do.
                    renew_launcher(launcher, self._command)
                record = read_record(*self._keys)
                if record and not always and record.is_settled:  # Another start was quicker.
                    self._outcome = record.outcome
                else:
                    self._outcome = Outcome(store=record.outcome.store if record else _UNKNOWN_STORE * state_was_lost)
                    self._restore_and_record()
        except (OSError, OutOfTime) as error:
            self._fail(error)
        return self._outcome.warning

    def _limit_waiting(self) -> None:
        if self._hurried:
            limits.start_command(silence=_SILENCE_SECONDS, seconds=_REGISTRY_SECONDS)

    def _restore_and_record(self) -> None:
        first_seen = _identity(self._command)
        try:
            self._restore(identify(self._command))
        except (Exception, OutOfTime) as error:  # Even a fault of ours must not fill the screen at each start.
            self._fail(error)
        # An upgrade that ran alongside is left for the next start.
        if _identity(self._command) == first_seen:
            write_record(self._key, self._files, self._outcome, replacing=self._keys)

    def _fail(self, error: BaseException) -> None:
        reason = redact(str(error).partition("\n")[0].rstrip(".:")) or type(error).__name__
        # A refusal stands until the user acts, and nobody should wait out the limit at every start.
        retry = "" if isinstance(error, Finding | OutOfTime) else "retry"
        warning = half_done_warning(None) or f"omp may lack your patches. {reason}. {_MEND_OR_STOP}"
        self._outcome = self._outcome._replace(warning=warning, retry=retry)

    def _restore(self, original: Original) -> None:
        install = None if needs_private(original) else original.install
        if install:
            ManagedInstall(install, on_path=True)  # Finds the store of an install that has moved.
        else:
            self._key = self._keys[1]
        root = install.root if install else package_in(private_folder(self._command)).resolve()
        own = Store.of(state_dir(), root)
        self._files += [root, own.head_file, own.journal_file]
        if not (last := last_applied(root, self._outcome.store)):
            if self._outcome.store:
                warning = f"the record of your patches is gone from {state_dir()}, so omp may lack them."
                self._outcome = self._outcome._replace(warning=f"{warning} {_MEND_OR_STOP}")
            return
        self._outcome = Outcome(store=last.store.folder.name)
        private = not install
        if not install:
            install = find_private(self._command, version := version_of(original))
            if not install and last.patches:
                self._say(f"fetching a copy of OMP {version} to patch ...")
                download_in_background(version)
                self._limit_waiting()
                install, rescued = replace_private(self._command, version)
                for path, copy in rescued.items():
                    self._say(f"saved your edit of {path} as {copy}")
        if install:
            self._restore_in(ManagedInstall(install, on_path=True), last, private)

    def _restore_in(self, managed: ManagedInstall, last: LastApplied, private: bool) -> None:
        install, snapshot = managed.install, managed.read_consistent(lambda: observe(managed, last))
        try:
            if missing := missing_patches(snapshot):
                self._say(f"re-applying {', '.join(missing)} to OMP {install.version} ...")
                result = restore(managed, last)
                snapshot = result.snapshot
                if lost := list(result.plan.conflicts):
                    retry = "retry" * limits.current.had_trouble
                    self._outcome = self._outcome._replace(warning=_lost(snapshot, lost, bool(retry)), retry=retry)
                    self._files += _manifests(snapshot)
            self._outcome = self._outcome._replace(warning=self._outcome.warning or _idle(snapshot))
            if snapshot.head:
                self._outcome = self._outcome._replace(store=managed.store.folder.name)
        finally:
            self._files += _some_patched_files(snapshot)
            # A bundle that holds no patch has nothing over the original.
            if private and snapshot.runs_sources:
                self._files.append(bun := find_bun())
                self._outcome = self._outcome._replace(bun=str(bun), entry=str(install.root / install.entry))


@contextmanager
def _locked() -> Iterator[None]:
    make_state_dir()
    records_folder().mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(records_folder().with_name("lock"))):
        yield


def _lost(snapshot: Snapshot, lost: list[str], registry_failed: bool) -> str:
    first, version = lost[0], snapshot.install.version
    patch = next((patch for patch in snapshot.record.wiped_patches if patch.id == first), None)
    if registry_failed:
        why, mend = "the registry could not be reached", "apply"
    elif patch and failure_key(patch, version) in snapshot.store.failures():
        why, mend = f"{first} failed a check on OMP {version}", "apply"
    else:
        why, mend = f"{first} does not fit OMP {version}", f"rebase {first}"
    return (
        f"omp runs without {', '.join(lost)}: {why}. "
        f"Run `patchkit {mend}` to mend that, or `patchkit revert {' '.join(lost)}` to switch it off."
    )


def _idle(snapshot: Snapshot) -> str:
    """A patch may fit a new release in a file that nothing loads any more."""
    for applied in snapshot.record.patches:
        if why := applied.why_nothing_runs:
            name = applied.patch.id
            return (
                f"omp runs without {name}: {why}. "
                f"Run `patchkit show {name}` to see it, or `patchkit revert {name}` to switch it off."
            )
    return ""


def _identity(command: Path) -> object:
    """Something that a reinstall changes and patching does not."""
    with suppress(PatchkitError, OSError):
        install = identify(command).install
        found = (install.root / "package.json" if install else command).stat()
        return found.st_ino, found.st_mtime_ns, install and install.root.stat().st_ino
    return None


def _some_patched_files(snapshot: Snapshot) -> Iterator[Path]:
    """Files of our own: a published file's ctime changes whenever another install links to it."""
    stamped: Counter[str] = Counter()
    for path in sorted(snapshot.record.files):
        stamped[package := split_path(path)[0]] += 1
        if stamped[package] <= _STAMPED_PER_PACKAGE and (location := snapshot.install.locate(path)):
            yield Path(location)


def _manifests(snapshot: Snapshot) -> list[Path]:
    """Where a variant for this release may turn up."""
    files = [snapshot.catalog.path or user_manifest()]
    if snapshot.listed:
        files += [Path(source.manifest) for source in snapshot.manifest.sources.values()]
    return files
