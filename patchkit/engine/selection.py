"""From what the user asks for to the patches that should be in place."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.manifest.model import Patch
from patchkit.store.records import Choice, Record


class PatchSelection(NamedTuple):
    patches: list[Patch]  # In the order of applying.
    choice: Choice  # To be recorded with them.
    known: Sequence[Patch] = ()  # Every patch that could have been asked for.
    selective: bool = False  # Only some patches are meant, so hand edits in the others' files are left alone.
    failed: Mapping[str, str] = {}  # Those to be left out because they failed a check, each with the reason.

    @property
    def off(self) -> set[str]:
        """The patches that the user has switched off, and that the release does not make up for."""
        unneeded = {patch.id for patch in self.known if patch.upstream}
        return set(self.choice.off) - unneeded - {patch.id for patch in self.patches}


def whole_choice(choice: Choice, known: Sequence[Patch]) -> PatchSelection:
    """Select every patch that the user has chosen."""
    named = switched_on(choice, known) if choice.only is None else choice.only
    wanted = with_required(named, known) - set(choice.off)
    return PatchSelection([patch for patch in known if patch.id in wanted], choice, known)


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


def dependents(ids: Collection[str], patches: Sequence[Patch]) -> list[str]:
    """The other patches that cannot be applied without one of these."""
    others = [patch.id for patch in patches if patch.id not in ids]
    return [name for name in others if not with_required([name], patches).isdisjoint(ids)]


def switched_on(choice: Choice, patches: Sequence[Patch]) -> set[str]:
    """The patches that a plain `apply` brings in."""
    on = {patch.id for patch in patches if patch.enabled or patch.id in choice.on} - set(choice.off)
    return with_required(on, patches) - set(choice.off)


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
    return ordered + [patch._replace(enabled=True) for patch in record.wiped_patches if patch.id not in names]
