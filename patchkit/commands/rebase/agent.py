"""Lets the user's own `omp` propose a resolution.

The model gets no tools at all. It answers in text, and patchkit makes the edits, to the work folder's files alone.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import count

from patchkit.base import progress
from patchkit.base.errors import CheckFailed, Finding
from patchkit.base.rescue import saved_lines
from patchkit.base.tree import File, Overlay, Tree
from patchkit.commands.rebase.answer import Answer, as_lines, as_phrase, read_answer
from patchkit.commands.rebase.folder import unresolved
from patchkit.commands.rebase.patch import Rebase, Rebased
from patchkit.diffs.write import write_diff
from patchkit.engine.anchors import anchor_count

ATTEMPTS = 3
_READING_TURNS = 4
_LONGEST_TEXT = 80_000
_LINES_AROUND = 150
_CONFLICT = re.compile(r"^<{7} .*?^>{7} [^\n]*\n?", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r"\w+")
_BRIEF = """\
A patch to the coding agent OMP no longer fits its new release. Make it do there what it did on its base, keep all of
upstream's changes, and change nothing else. You have no tools. Answer with these tags, and put code in them as it is,
with its indentation and with no escaping:

<resolution number="1">
the lines that are to stand where the whole of conflict 1 stands now, with no markers
</resolution>
<edit path="a file shown below"><old>text that stands once outside the conflicts</old><new>its replacement</new></edit>

Resolve every conflict. If you first need to see other files of the new release, answer only with a few of these:

<read path="src/some/file.ts"/>
"""


def propose(rebase: Rebase, failure: str | None, ask: Callable[[str], str], verify: bool) -> Rebased:
    """Put a resolution into the work folder. Each failure is handed back, and the next attempt starts afresh."""
    work, tree = rebase.work_so_far(), rebase.below.tree
    base, on_base, _ = rebase.on_base()
    texts = {path: file.data.decode(errors="surrogateescape") for path, file in work.items() if file}
    marked = unresolved(work, tree)
    prompt = [_BRIEF, f"# The patch: {rebase.patch.id}\n{rebase.patch.summary}"]
    prompt.append(f"# Its diff on its base\n{_cut(write_diff(base, on_base).decode(errors='replace'))}")
    prompt += _shown_files(texts, marked)
    prompt += [f"# As they are, these files fail a check\n{failure}"] * bool(failure)
    attempts, readings = 0, 0
    while True:
        progress.step(f"Asking omp (attempt {attempts + 1} of {ATTEMPTS})")
        answer = read_answer(said := ask("\n\n".join(prompt)))
        prompt.append(f"# Your answer\n{_cut(said)}")
        if answer.wanted and readings < _READING_TURNS:
            readings += 1
            prompt += [f"# {path} in the new release\n{_text_of(tree, path)}" for path in answer.wanted[:8]]
            continue
        try:
            edited = _edited(texts, marked, answer)
            files = work | {path: _as_file(edited[path], work[path]) for path in edited if edited[path] != texts[path]}
            if left := unresolved(files, tree):
                raise CheckFailed(f"{left[0]} still holds conflict markers.")
            _require_anchors(rebase, base, Overlay(tree, changes := rebase.effective(files)))
            notes = rebase.check(changes) if verify else []
            break
        except CheckFailed as error:
            if (attempts := attempts + 1) == ATTEMPTS:
                raise Finding(
                    f"omp found no resolution that passes the checks, in {ATTEMPTS} attempts. The last one failed so:\n"
                    f"{error.message}",
                    f"The files in {rebase.folder.path} are as they were, for you to resolve.",
                ) from None
            prompt.append(f"# That was rejected, and undone. Answer again, in full\n{error.message}")
    notes += saved_lines(rebase.folder.save_edits())
    rebase.folder.write(files)
    return Rebased("proposed", notes, folder=rebase.folder.path)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n[the rest is left out]"


def _text_of(tree: Tree, path: str) -> str:
    return _cut(tree[path].data.decode(errors="replace")) if path in tree else "[there is no such file]"


def _as_file(text: str, before: File | None) -> File | None:
    return File(text.encode(errors="surrogateescape"), bool(before and before.executable)) if text.strip() else None


def _shown_files(texts: dict[str, str], marked: list[str]) -> list[str]:
    """Number the conflicts. Of a long file, only the lines around them are shown."""
    numbers, shown = count(1), []
    for path in marked or texts:
        text = (
            _CONFLICT.sub(lambda found: f"[conflict {next(numbers)}]\n{found[0]}", texts[path])
            if marked
            else texts[path]
        )
        if len(text) > _LONGEST_TEXT and marked:
            lines = text.split("\n")
            edges = [at for at, line in enumerate(lines) if line.startswith(("<" * 7, "|" * 7, "=" * 7, ">" * 7))]
            near = {row for at in edges for row in range(at - _LINES_AROUND, at + _LINES_AROUND)}
            rows = (line if at in near else "[...]" for at, line in enumerate(lines) if near & {at, at - 1})
            text = "\n".join(rows)
        shown.append(f"# {path}, as merged so far\n{text if marked else _cut(text)}")
    return shown


def _edited(texts: dict[str, str], marked: list[str], answer: Answer) -> dict[str, str]:
    numbers, edited = count(1), dict(texts)

    def resolved(path: str, conflict: re.Match[str]) -> str:
        if (lines := answer.resolutions.get(str(number := next(numbers)))) is None:
            raise CheckFailed(f"The answer has no resolution for conflict {number}.")
        return _as_in(conflict[0], as_lines(lines, path))

    for path in marked:
        edited[path] = _CONFLICT.sub(partial(resolved, path), texts[path])
    for path, *phrases in answer.replacements:
        if path not in edited:
            raise CheckFailed(f"{path} is not in the work folder, so it may not be edited.")
        old, new = (_as_in(edited[path], as_phrase(each, path)) for each in phrases)
        if not old or edited[path].count(old) != 1:
            raise CheckFailed(f"The text to replace in {path} must stand there exactly once: {old!r}")
        edited[path] = edited[path].replace(old, new)
    return edited


def _as_in(text: str, lines: str) -> str:
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines


def _require_anchors(rebase: Rebase, base: Tree, patched: Overlay) -> None:
    """An anchor's line may have to be reworded, but the words that the patch brought into it must still be added."""
    if not patched.changes:
        raise CheckFailed("With that answer, the patch would change nothing.")
    diff = write_diff(patched.below, patched.changes).decode(errors="replace")
    added = {word for line in diff.split("\n") if line.startswith("+") for word in _WORD.findall(line)}
    anchors = rebase.patch.recipe.anchors if rebase.patch.recipe else {}
    for path, sides in anchors.items():
        known = set(_WORD.findall(base[path].data.decode(errors="replace"))) if path in base else set()
        for text in sides.get("after", []):
            brought = set(_WORD.findall(text)) - known
            if not anchor_count(text, patched, {path, *patched.changes}) and not (brought and brought <= added):
                raise CheckFailed(f"The patch must still give what its anchor {text!r} stands for, in {path}.")
