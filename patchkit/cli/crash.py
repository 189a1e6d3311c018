"""An error that nobody foresaw: one line for the user, and a log for whoever mends it."""

import os
import shlex
import sys
import time
import traceback

from patchkit import __version__
from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import make_state_dir
from patchkit.base.redact import redact


def report_crash(error: BaseException) -> PatchkitError:
    heading = f"patchkit {__version__}, Python {sys.version}, {sys.platform}\n{shlex.join(sys.argv)}\n\n"
    text = redact(heading + "".join(traceback.format_exception(error)))
    try:
        log = make_state_dir() / "crashes" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        replace_file(log, text.encode(errors="backslashreplace"), synced=False)
        where = f"The details are in {log}"
    except OSError as failure:
        where = f"No log could be written: {failure.strerror}."
    first_line = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
    return PatchkitError(f"patchkit has a fault ({first_line}). {where}")
