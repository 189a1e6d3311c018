"""Counted work is a bar on a terminal, and one line in a pipe."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

FETCH = """
import sys
from patchkit.base import progress
from patchkit.cli.progress import show_progress

show_progress()
for total in (1, 11):
    with progress.counting("Fetching", total) as advance:
        for _ in range(total):
            advance()
print("tqdm" in sys.modules)
"""


def test_a_pipe_gets_one_line_and_needs_no_library():
    done = subprocess.run([sys.executable, "-c", FETCH], capture_output=True, text=True, check=True)
    assert (done.stderr, done.stdout) == ("Fetching ...\n", "False\n")


def test_a_terminal_gets_a_bar_that_leaves_no_line():
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 40, 0, 0))
    subprocess.run([sys.executable, "-c", FETCH], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "\rFetching" in shown and "5/11" in shown and "\n" not in shown
