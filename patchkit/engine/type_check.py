"""Which type errors fail a patch: those that mean a crash, and those that come of carrying it to another release."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from patchkit.base.errors import CheckFailed, Unavailable, capped
from patchkit.base.hashing import content_of, is_executable
from patchkit.base.tree import Changes, File, first_copy_path
from patchkit.engine.snapshot import Snapshot
from patchkit.engine.stack import Stack
from patchkit.manifest.model import Patch
from patchkit.omp.install.packages import Install
from patchkit.omp.typecheck import TypeProblem, new_type_errors, not_among
from patchkit.store.records import Record


def check_types(snapshot: Snapshot, record: Record) -> list[str]:
    """Return notes on the errors that pass. Raise CheckFailed, or Unavailable if the check cannot be had."""
    changes: Changes = {
        path: File(snapshot.read(str(content_of(new)), path), is_executable(new)) if new else None
        for path, (_, new) in record.sources.items()
        if path == first_copy_path(path)
    }
    if not (problems := new_type_errors(snapshot.install, snapshot.published, changes)):
        return []
    stack, patches = snapshot.new_stack(), [applied.patch for applied in record.patches]
    stack.add_fitting(patches)
    owned = _by_patch(snapshot.install, stack, patches, problems)
    return [note for at in sorted(owned) for note in _judge(stack, patches[:at], patches[at], owned[at])]


def check_resolution(install: Install | None, stack: Stack, patch: Patch, changes: Changes) -> list[str]:
    """Hold a patch that was rebased by hand to the rules for a port. It returns and raises as `check_types` does.

    `stack` is the new release with the patches that come first, and `changes` is what the patch is to do to that.
    `patch` is the patch on its old base. `install` is given only if it is of the new release.
    """
    if problems := new_type_errors(install, stack.published, stack.tree.changes | changes):
        problems = not_among(problems, new_type_errors(install, stack.published, stack.tree.changes))
    return _judge(stack, [placed.patch for placed in stack.placed.values()], patch, problems) if problems else []


def _by_patch(
    install: Install, stack: Stack, patches: Sequence[Patch], problems: list[TypeProblem]
) -> dict[int, list[TypeProblem]]:
    """Give each problem to the patch that wrote its line, or else to the first one with which it appears."""
    layers = [stack.placed[patch.id].changes if patch.id in stack.placed else {} for patch in patches]

    @cache
    def absent_up_to(last: int) -> list[TypeProblem]:
        changes = {path: file for layer in layers[: last + 1] for path, file in layer.items()}
        return not_among(problems, new_type_errors(install, stack.published, changes))

    def owner(problem: TypeProblem) -> int:
        def holds_line(file: File | None) -> bool:
            return file is not None and problem.source.encode() in file.data

        if not holds_line(stack.published.get(problem.path)):
            for at, layer in enumerate(layers):
                if holds_line(layer.get(problem.path)):
                    return at
        return bisect_left(range(len(patches) - 1), True, key=lambda last: problem not in absent_up_to(last))

    owned: dict[int, list[TypeProblem]] = {}
    for problem in problems:
        owned.setdefault(owner(problem), []).append(problem)
    return owned


def _judge(stack: Stack, earlier: Sequence[Patch], patch: Patch, problems: list[TypeProblem]) -> list[str]:
    base = patch.recipe and patch.recipe.base
    if crashes := [problem for problem in problems if problem.crashes]:
        raise _failure(patch, "The patched code would crash", crashes)
    if base and base != stack.version:
        if (on_base := _errors_on_base(stack, earlier, patch, base)) is None:
            raise _failure(patch, f"The port has type errors, and its base, {base}, cannot be had to compare", problems)
        if added := not_among(problems, on_base):
            raise _failure(patch, f"The port has type errors that the patch does not have on {base}", added)
    return [_listing(f"{patch.id} has type errors, none of which is a sure crash", problems)]


def _errors_on_base(stack: Stack, earlier: Sequence[Patch], patch: Patch, base: str) -> list[TypeProblem] | None:
    if (release := stack.cache.release(base)) is None:
        return None
    as_listed = {other.id: other for other in stack.cache.catalog.listed(base)}
    # It may use what an earlier patch adds, whether or not it says that it requires that one.
    for below in ([as_listed.get(other.id, other) for other in earlier], []):
        replay = Stack(stack.cache, release, base)
        if patch.id not in replay.add_fitting([*below, patch]):
            with suppress(Unavailable):
                return new_type_errors(None, release, replay.tree.changes)
    return None


def _listing(headline: str, problems: list[TypeProblem]) -> str:
    return "\n  ".join([f"{headline}:", *capped([str(problem) for problem in problems])])


def _failure(patch: Patch, headline: str, problems: list[TypeProblem]) -> CheckFailed:
    failure = CheckFailed(_listing(headline, problems))
    failure.culprit = patch.id
    return failure
