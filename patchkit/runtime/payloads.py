"""What upstream generates while it bundles, and publishes nowhere but inside the bundle."""

import base64
import re
import zlib
from typing import NamedTuple

# "H4sI" is how gzip's magic number begins in base64.
_ARCHIVE = rb"H4sI[A-Za-z0-9+/]{1000,}={0,2}"
# The docs' file names stand before their archive: a JSON list, then a newline in either spelling.
_DOCS_NAMES = rb'(\["[^\]\n]*\.md"\])(?:\\n|\n)\Z'
_LONGEST_NAME_LIST = 200_000


class Payloads(NamedTuple):
    dashboard: str | None
    docs: str | None
    # Every embedded archive, whether recognised or not.
    archives: list[bytes]


def find_payloads(bundle: bytes) -> Payloads:
    dashboard = docs = None
    archives = []
    for match in re.finditer(_ARCHIVE, bundle):
        archives.append(match[0])
        if _is_tar(match[0]):
            dashboard = match[0].decode()
        elif names := re.search(_DOCS_NAMES, bundle[max(0, match.start() - _LONGEST_NAME_LIST) : match.start()]):
            docs = f"{names[1].decode()}\n{match[0].decode()}"
    return Payloads(dashboard, docs, archives)


def _is_tar(archive: bytes) -> bool:
    try:
        header = zlib.decompressobj(wbits=31).decompress(base64.b64decode(archive[:1000]), 512)
    except zlib.error:
        return False
    return header[257:262] == b"ustar"
