"""The file names in a diff's headers, as they were before quoting."""

import re
from typing import NamedTuple

from patchkit.base.errors import PatchkitError

_NO_FILE = "/dev/null"
_QUOTED = r'"(?:[^"\\]|\\.)*"'

_PASTED_TIME = r" (?:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[-+.\d ]*|\((?:nonexistent|working copy|revision \d+)\))$"


class Names(NamedTuple):
    old: str
    new: str
    is_new: bool = False
    is_deleted: bool = False
    is_move: bool = False  # a rename or a copy: the names differ for real, and carry no `a/` and `b/`


def read_names(fields: dict[str, str]) -> Names:
    for verb in ("rename", "copy"):
        if f"{verb} from" in fields and f"{verb} to" in fields:
            return Names(_unquote(fields[f"{verb} from"]), _unquote(fields[f"{verb} to"]), is_move=True)
    old, old_time = _name_and_time(fields.get("---", ""))
    new, new_time = _name_and_time(fields.get("+++", ""))
    is_new = old == _NO_FILE or "new file mode" in fields or _is_missing(old_time)
    is_deleted = new == _NO_FILE or "deleted file mode" in fields or _is_missing(new_time)
    if "diff --git" in fields and {old, new} & {"", _NO_FILE}:
        old, new = _split_pair(fields["diff --git"])
    return Names(new if old == _NO_FILE else old, old if new == _NO_FILE else new, is_new, is_deleted)


def quote(name: str) -> str:
    """Write a name as git does."""
    if name.isascii() and name.isprintable() and '"' not in name and "\\" not in name:
        return name
    data = name.encode("utf-8", "surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data) + '"'


def _unquote(name: str) -> str:
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    try:
        escaped = name[1:-1].encode("utf-8", "surrogateescape")
        return escaped.decode("unicode_escape").encode("latin-1").decode("utf-8", "surrogateescape")
    except UnicodeError:
        raise PatchkitError(f"the diff has a badly quoted file name: {name!r}") from None


def _name_and_time(field: str) -> tuple[str, str]:
    name, tab, time = field.partition("\t")
    # Pasting a diff turns the tab before the time into spaces.
    if not tab and " " in field and (pasted := re.search(_PASTED_TIME, field)):
        name, time = field[: pasted.start()], pasted.group()[1:]
    return _unquote(name if tab else name.rstrip(" ")), time


def _is_missing(time: str) -> bool:
    """svn says so. `diff -N` dates a missing file to second 0 of 1970, in the local time zone."""
    is_epoch = time.startswith(("1970-01-01 ", "1969-12-31 ")) and time[17:19] == "00"
    return is_epoch or time.endswith(("(nonexistent)", "(revision 0)"))


def _split_pair(pair: str) -> tuple[str, str]:
    """Split the two names of a `diff --git` line, which may hold spaces, but as many in each."""
    if pair.startswith('"') and (quoted := re.fullmatch(f"({_QUOTED}) (.*)", pair)):
        return _unquote(quoted[1]), _unquote(quoted[2])
    words = pair.split(" ")
    half = len(words) // 2
    return " ".join(words[:half]), _unquote(" ".join(words[half:]))
