"""All that we know of single bundled releases. Any other gets the plain entry, and is proved before it is trusted."""

from typing import NamedTuple

# These were run from their sources, and compared with the published bundle feature by feature.
RUN_FROM_SOURCES = frozenset(
    {"17.2.15", "17.3.5", "18.1.16", "18.1.17", "18.1.20", "18.1.21", "18.2.0", "18.2.3", "19.9.1", "19.9.4"}
)
DOCS_FILE = "dist/docs-index.generated.txt"


class Workaround(NamedTuple):
    """What the sources of some releases need, to do what their bundle does."""

    first: tuple[int, ...]
    last: tuple[int, ...]
    # A file of the main package, a text in it, and what stands for that text while the file is loaded.
    rewrite: tuple[str, str, str] | None = None
    # Imports of OMP's own that its resolver for extensions must not see.
    shielded_imports: tuple[str, ...] = ()
    # The `omp://` docs are published only inside the bundle.
    extracts_docs: bool = False


WORKAROUNDS = (
    Workaround(
        (15, 10, 11),
        (17, 3, 4),
        extracts_docs=True,
        rewrite=(
            "src/internal-urls/docs-index.ts",
            "process.env.PI_DOCS_EMBED",
            f'require("node:fs").readFileSync(import.meta.dir + "/../../{DOCS_FILE}", "utf8")',
        ),
    ),
    Workaround(
        (15, 10, 11),
        (19, 9, 0),
        shielded_imports=("@oh-my-pi/pi-ai", "@oh-my-pi/pi-coding-agent", "@oh-my-pi/pi-tui"),
    ),
    # They import chalk without depending on it. Their own port of it serves.
    Workaround((18, 1, 20), (18, 2, 0), rewrite=("src/cli/collab-cli.ts", '"chalk"', '"@oh-my-pi/pi-utils/chalk"')),
)


def workarounds_for(version: str) -> list[Workaround]:
    numbers = version.partition("+")[0].partition("-")[0].split(".")
    release = tuple(int(number) for number in numbers if number.isdecimal())
    return [row for row in WORKAROUNDS if row.first <= release <= row.last]
