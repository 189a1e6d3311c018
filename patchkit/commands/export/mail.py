"""A patch as a mail that `git am` takes in OMP's monorepo."""

import getpass
import json
import subprocess
from contextlib import suppress
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate

from patchkit.base.tree import Changes, Tree, join_path, split_path
from patchkit.diffs.model import MAIL_DATE
from patchkit.diffs.write import write_diff


def write_mail(subject: str, version: str, before: Tree, changes: Changes) -> bytes:
    moved = {path: _monorepo_path(path, before) for path in changes}
    old = {moved[path]: file for path in changes if (file := before.get(path))}
    diff = write_diff(old, {moved[path]: file for path, file in changes.items()})
    mail = EmailMessage(policy.default)
    mail["From"] = _author()
    mail["Date"] = formatdate(localtime=True)
    mail["Subject"] = f"[PATCH] {' '.join(subject.split())}"
    head = b"".join(mail.policy.fold_binary(name, value) for name, value in mail.items())
    # What follows `---` is for the reader, and stays out of the commit.
    return b"".join([f"From {'0' * 40} {MAIL_DATE}\n".encode(), head, f"\n---\nMade on v{version}.\n\n".encode(), diff])


def _monorepo_path(path: str, tree: Tree) -> str:
    package, inner = split_path(path)
    with suppress(KeyError, TypeError, ValueError):
        return f"{json.loads(tree[join_path(package, 'package.json')].data)['repository']['directory']}/{inner}"
    return f"packages/{package.removeprefix('pi-')}/{inner}"


def _author() -> str:
    """Whoever git would make the author of a commit."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], capture_output=True, check=True, timeout=30)
        name, _, rest = done.stdout.decode(errors="replace").partition(" <")
        user, _, host = rest.partition(">")[0].partition("@")
        return str(Address(name, user, host))
    return str(Address(getpass.getuser(), getpass.getuser(), "localhost"))
