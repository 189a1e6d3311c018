"""Changes to the user's manifest, and to the diffs beside it."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import locket

from patchkit.base.durable import replace_file
from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.folders import make_state_dir
from patchkit.base.rescue import rescue
from patchkit.manifest.document import Document, found_or_added
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest, user_manifest
from patchkit.manifest.model import Anchors
from patchkit.manifest.resolve import files_named, manifests_naming
from patchkit.manifest.schema import ID_PATTERN


class Variant(NamedTuple):
    base: str  # Empty if it is not known.
    diff: bytes
    anchors: Anchors
    requires: list[str]  # Added to the patch's own.
    files: dict[str, str]  # New files that the diff does not hold, each with where it lies.


class Saved(NamedTuple):
    manifest: Path
    diff: Path
    other_bases: list[str]  # Of the patch's other variants in that manifest.
    replaced: Path | None  # The copy of the diff that stood there.


def require_id(patch_id: str) -> None:
    if not re.fullmatch(ID_PATTERN, patch_id):
        raise PatchkitError(f"{patch_id!r} cannot be a patch's id.", "Use letters, digits, '.', '_' and '-'.")


def editable_manifest(named: Path | None) -> Path:
    path = Path(os.path.realpath(named or user_manifest()))
    if path == builtin_manifest().resolve() and "shipped" in path.parts:
        raise PatchkitError("The built-in manifest cannot be added to.", "Leave out --manifest to use your own.")
    return path


@contextmanager
def _editing(named: Path | None) -> Iterator[tuple[Path, Document]]:
    """Yield the manifest, which is created if it is missing, and write it back if the block has changed it."""
    path = editable_manifest(named)
    with locket.lock_file(str(make_state_dir() / "manifest.lock")):
        existed = path.exists()
        document = Document(path.read_bytes() if existed else b"format: 1\n" + b"include: [builtin]\n" * (not named))
        unchanged = document.dump()
        yield path, document
        if (text := document.dump()) != unchanged:
            replace_file(path, text, mode=stat.S_IMODE(path.stat().st_mode) if existed else None)


def _location(manifest: Path, name: str) -> Path:
    return Path(os.path.realpath(manifest.parent / os.path.expanduser(name.replace("\\", "/"))))


def _file_slots(entry: Any) -> list[tuple[Any, str]]:
    """Each mapping in a patch's entry that names a file, with the key under which it does."""
    holders = [entry, *(entry.get("variants") or [])]
    diffs = [(holder, "diff") for holder in holders if holder.get("diff")]
    return diffs + [(holder["files"], key) for holder in holders for key in holder.get("files") or {}]


def save_variant(named: Path | None, patch_id: str, variant: Variant, summary: str | None = None) -> Saved:
    """Write a variant, in place of any with the same base."""
    return save_variants(named, [(patch_id, variant, {"summary": summary})])[0]


def save_variants(named: Path | None, variants: Sequence[tuple[str, Variant, Mapping[str, Any]]]) -> list[Saved]:
    """Write all of them or none. Each comes with its patch's id, and with fields to set on that patch."""
    saved = []
    formers: dict[Path, bytes | None] = {}
    text = manifest_text(named)
    try:
        with _editing(named) as (path, document):
            text = manifest_text(named)
            # `requires` is the same for every release, and for this one the manifest has been read already.
            listed = load_manifest(path, variants[0][1].base or "0.0.0").patches if text else []
            known = {patch.id: patch.requires for patch in listed}
            for patch_id, variant, fields in variants:
                entry = document.patch(patch_id)
                entry.update({key: "true" if value is True else value for key, value in fields.items() if value})
                if added := [name for name in variant.requires if name not in known.get(patch_id, [])]:
                    entry["requires"] = entry.get("requires") or document.inline_list(known.get(patch_id, []))
                    entry["requires"].extend(added)
                own = _described(document, entry, variant, path.parent)
                diff = _location(path, own["diff"])
                former = formers[diff] = diff.read_bytes() if diff.exists() else None
                replaced = None if former is None or former == variant.diff else rescue(f"{patch_id}.diff", former)
                replace_file(diff, variant.diff)
                bases = [str(other["base"]) for other in entry["variants"] if other is not own and other.get("base")]
                saved.append(Saved(path, diff, bases, replaced))
    except BaseException:
        if manifest_text(named) == text:
            _put_back(formers, editable_manifest(named).parent)
        raise
    return saved


def manifest_text(named: Path | None) -> bytes | None:
    return path.read_bytes() if (path := editable_manifest(named)).exists() else None


def _described(document: Document, entry: Any, variant: Variant, folder: Path) -> Any:
    """Return the variant's place in a patch's entry, filled in."""
    fields = found_or_added(entry, "variants", "base", document.quoted(variant.base) if variant.base else None)
    others = [holder[key] for each in document.patches for holder, key in _file_slots(each)]
    if not fields.get("diff") or others.count(fields["diff"]) > 1:
        stem = f"patches/{entry['id']}/{variant.base or 'imported'}"
        names = (f"{stem}{f'-{n}' * (n > 1)}.diff" for n in count(1))
        fields["diff"] = next(name for name in names if not os.path.lexists(folder / name))
    files = {name: os.path.relpath(at, folder).replace(os.sep, "/") for name, at in variant.files.items()}
    anchors = {
        name: {side: [document.quoted(text) for text in texts] for side, texts in sides.items()}
        for name, sides in variant.anchors.items()
    }
    for key, value in (("files", files), ("anchors", anchors)):
        if not value:
            fields.pop(key, None)
        elif value != fields.get(key):
            fields[key] = value
    return fields


def _put_back(formers: Mapping[Path, bytes | None], top: Path) -> None:
    for file, former in formers.items():
        if former is None:
            _delete([file] * file.exists(), top)
        elif file.read_bytes() != former:
            replace_file(file, former)


def save_enabled(named: Path | None, enabled: Mapping[str, bool]) -> Path:
    """An entry that only says `enabled` overrides an included patch."""
    with _editing(named) as (path, document):
        for patch_id, value in enabled.items():
            document.set_enabled(patch_id, value)
    return path


def require_own_entry(named: Path | None, patch_id: str) -> Path:
    """Return the user's manifest, if no other that it includes has the patch or requires it."""
    path = editable_manifest(named)
    homes = manifests_naming(path, patch_id) if path.exists() else [builtin_manifest().resolve()]
    for other in (home for home in homes if home != path):
        if other == builtin_manifest().resolve():
            hint = f"`patchkit revert {patch_id} --save` switches it off for good."
            raise PatchkitError(f"{patch_id} is one of patchkit's own patches.", hint)
        raise PatchkitError(f"{patch_id} stands in {other}, which {path} includes.", "Name that file with --manifest.")
    return path


def own_files(named: Path | None, patch_id: str) -> list[Path]:
    """The files below the manifest's folder that this patch names, and no other does, in any included manifest."""
    path = editable_manifest(named)
    users = files_named(path)
    return sorted(file for file, ids in users.items() if ids == {patch_id} and file.is_relative_to(path.parent))


def remove_patch(named: Path | None, patch_id: str) -> tuple[Path, dict[Path, Path]]:
    """Take a patch's entry out, and its own files. Return where the manifest's copy is, and that of each file."""
    files = own_files(named, patch_id)
    with _editing(named) as (path, document):
        copies = {file: rescue(file.relative_to(path.parent).as_posix(), file.read_bytes()) for file in files}
        former = rescue(path.name, path.read_bytes())  # The entry's check, anchors and notes are the user's work too.
        document.remove(patch_id)
    _delete(files, path.parent)
    return former, copies


def renamed_files(named: Path | None, old: str, new: str) -> dict[Path, Path]:
    """Where each of a patch's own files goes, of those that lie in the folder named after it."""
    before, after = (editable_manifest(named).parent / "patches" / name for name in (old, new))
    moves = {file: after / file.relative_to(before) for file in own_files(named, old) if file.is_relative_to(before)}
    for target in moves.values():
        if os.path.lexists(target):
            raise Finding(f"{target} is in the way.", "Move it away, or choose another id.")
    return moves


def rename_patch(named: Path | None, old: str, new: str) -> None:
    """The files are copied first and deleted last, so that the manifest is whole at every moment."""
    moves = renamed_files(named, old, new)
    with _editing(named) as (path, document):
        entry = document.patch(old)
        entry["id"] = new
        for other in document.patches:
            for index, name in enumerate(other.get("requires") or []):
                if name == old:
                    other["requires"][index] = new
        for holder, key in _file_slots(entry):
            if target := moves.get(_location(path, holder[key])):
                holder[key] = target.relative_to(path.parent).as_posix()
        for file, target in moves.items():
            replace_file(target, file.read_bytes())
    _delete(moves, path.parent)


def _delete(files: Iterable[Path], top: Path) -> None:
    """A folder goes with its last file."""
    for file in files:
        file.unlink()
        with suppress(OSError):
            for folder in takewhile(top.__ne__, file.parents):
                folder.rmdir()
