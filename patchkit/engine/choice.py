"""From what the user asks for to the patches that should be in place."""

from collections.abc import Collection, Sequence

from patchkit.base.errors import Finding, PatchkitError, did_you_mean
from patchkit.manifest.model import Patch
from patchkit.store.records import Choice, Record


def require_known(ids: Collection[str], known: Collection[str]) -> None:
    for name in ids:
        if name not in known:
            message = f"There is no patch `{name}`; {did_you_mean(name, known)}."
            raise PatchkitError(message, "`patchkit status` lists them.")


def with_required(ids: Collection[str], patches: Sequence[Patch]) -> set[str]:
    """Add all that some patches require. Each patch stands after the ones that it requires."""
    found = set(ids)
    for patch in reversed(patches):
        if patch.id in found and not patch.upstream:
            found.update(patch.requires)
    return found


def switched_on(choice: Choice, patches: Sequence[Patch]) -> set[str]:
    """The patches that a plain `apply` brings in."""
    on = {patch.id for patch in patches if patch.enabled or patch.id in choice.on} - set(choice.off)
    return with_required(on, patches) - set(choice.off)


def chosen(choice: Choice, patches: Sequence[Patch]) -> set[str]:
    """The patches that should come back after an upgrade."""
    if choice.only is None:
        return switched_on(choice, patches)
    return with_required(choice.only, patches) - set(choice.off)


def switching_on(choice: Choice, ids: Collection[str]) -> Choice:
    only = None if choice.only is None else sorted({*choice.only, *ids})
    return choice._replace(on=sorted({*choice.on, *ids}), off=sorted(set(choice.off) - set(ids)), only=only)


def switching_off(choice: Choice, ids: Collection[str]) -> Choice:
    only = None if choice.only is None else sorted(set(choice.only) - set(ids))
    return choice._replace(on=sorted(set(choice.on) - set(ids)), off=sorted({*choice.off, *ids}), only=only)


def known_patches(listed: Sequence[Patch], record: Record) -> list[Patch]:
    """The manifest's patches, and each unlisted one from the store after the patch that it followed."""
    names = {patch.id for patch in listed}
    followers: dict[str | None, list[Patch]] = {}
    leader = None
    for applied in record.patches:
        if applied.patch.id in names:
            leader = applied.patch.id
        else:
            followers.setdefault(leader, []).append(applied.patch._replace(enabled=True))
    ordered = followers.get(None, []) + [each for patch in listed for each in (patch, *followers.get(patch.id, []))]
    return ordered + [patch._replace(enabled=True) for patch in record.waiting if patch.id not in names]


def require_no_dependents(removed: Collection[str], staying: Sequence[Patch]) -> None:
    dependents = [patch.id for patch in staying if with_required([patch.id], staying) & set(removed)]
    if dependents:
        raise Finding(
            f"{', '.join(dependents)} cannot stay without {', '.join(removed)}.",
            f"Take them out together: `patchkit revert {' '.join([*dependents, *removed])}`.",
        )


def blocked(wanted: Collection[str], choice: Choice, patches: Sequence[Patch]) -> dict[str, str]:
    """The wanted patches that require one which the user has switched off, each with its reason."""
    reasons: dict[str, str] = {}
    unneeded = {patch.id for patch in patches if patch.upstream}
    for patch in patches:
        lacking = [name for name in patch.requires if name in reasons or (name in choice.off and name not in unneeded)]
        if lacking and patch.id in wanted and not patch.upstream:
            reasons[patch.id] = f"it requires {lacking[0]}, which is off (`patchkit apply {patch.id}` brings in both)"
    return reasons
