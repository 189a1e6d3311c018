"""Reading a model's answer, in the forms that models write it."""

import re
from typing import NamedTuple


def _tag(name: str, attribute: str = "") -> str:
    """Prose may name a tag before the real one, so the content holds no second opening."""
    value = rf"""\s+{attribute}\s*=\s*["']?([^"'<>]*?)["']?""" if attribute else ""
    return rf"<{name}{value}\s*>((?:(?!<{name}\b).)*?)</{name}\s*>"


_RESOLUTION = re.compile(_tag("resolution", "number"), re.DOTALL)
_EDIT = re.compile(_tag("edit", "path"), re.DOTALL)
_OLD_AND_NEW = re.compile(rf"{_tag('old')}\s*{_tag('new')}", re.DOTALL)
_READ = re.compile(r"""<read\s+path\s*=\s*["']([^"'<>]*)["']\s*/?>""")
_FENCED = re.compile(r"\s*(`{3,})[\w+-]*[ \t]*\n(.*?)^[ \t]*\1\s*", re.DOTALL | re.MULTILINE)
_CDATA = re.compile(r"\s*(<!\[CDATA\[)(.*)]]>\s*", re.DOTALL)
_LABEL = re.compile(r"\A\[conflict \d+]\n")


class Replacement(NamedTuple):
    path: str
    old: str
    new: str


class Answer(NamedTuple):
    """With the tags' contents as they were written, but for CRLF."""

    resolutions: dict[str, str]  # By the conflict's number.
    replacements: list[Replacement]
    wanted: list[str]  # The files that it asks to read.


def read_answer(text: str) -> Answer:
    text = text.replace("\r\n", "\n")
    resolutions = dict(_RESOLUTION.findall(text))
    replacements = [
        Replacement(path, *pair) for path, edit in _EDIT.findall(text) for pair in _OLD_AND_NEW.findall(edit)
    ]
    return Answer(resolutions, replacements, [] if resolutions or replacements else _READ.findall(text))


def as_lines(content: str, path: str) -> str:
    """Return a tag's content as whole lines of a file."""
    lines = _LABEL.sub("", _unwrapped(content, path)).rstrip(" \t")
    return lines + "\n" * (bool(lines) and not lines.endswith("\n"))


def as_phrase(content: str, path: str) -> str:
    """Return it as a part of a line or more. Tags on lines of their own add no line breaks."""
    return content if (inner := _unwrapped(content, path)) == content else re.sub(r"\n[ \t]*\Z", "", inner)


def _unwrapped(content: str, path: str) -> str:
    # In Markdown, such as OMP's prompts, a fence may be meant, unless it says that it holds Markdown.
    is_meant = path.endswith(".md") and not re.match(r"\s*`+(md|markdown)\b", content)
    for wrapper in [_CDATA] if is_meant else [_CDATA, _FENCED]:
        if wrapped := wrapper.fullmatch(content):
            content = wrapped[2]
    return re.sub(r"\A[ \t]*\n", "", content)
