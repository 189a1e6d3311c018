"""Where manifests lie, and reading the files that they name."""

import os
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.folders import config_dir

MAX_FILE_BYTES = 64 << 20


def builtin_manifest() -> Path:
    package = Path(__file__).parent.parent
    shipped = package / "shipped"  # The wheel's copy; a checkout has the folders beside the package.
    return (shipped if shipped.is_dir() else package.parent) / "manifests" / "builtin.yaml"


def user_manifest() -> Path:
    return config_dir() / "manifest.yaml"


def default_manifest() -> Path:
    return user_manifest() if os.path.lexists(user_manifest()) else builtin_manifest()


def read_limited(path: str | Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as stream:
            # A pipe has no size to ask for, so its limit is found by reading.
            size = os.fstat(stream.fileno()).st_size
            data = b"" if size > limit else stream.read((size or limit) + 1)
    except OSError as error:
        raise PatchkitError(f"Cannot read {path}: {error.strerror}.") from None
    if max(size, len(data)) > limit:
        raise PatchkitError(f"{path} is over the limit of {limit >> 20} MiB.")
    return data
