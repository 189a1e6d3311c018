"""A package's files in one file."""

import pytest

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import File
from patchkit.omp.releases.packs import Pack, write_pack

NAMES = ["a", "src/a", "a]", 'x,"a', 'x],"b":["c', "搜索.ts", "back\\slash", "[id].ts", "last"]


@pytest.fixture
def path(tmp_path):
    return write_pack(tmp_path / "x.pack", [(name, File(name.encode())) for name in NAMES]).path


def test_a_search_of_the_index_finds_what_parsing_it_does(path):
    parsed = Pack(path)
    assert list(parsed) == NAMES
    for name in [*NAMES, "b", "c", "src", "", "as", ":["]:
        assert Pack(path).get(name) == parsed.get(name) == (File(name.encode()) if name in NAMES else None)


def test_a_pack_that_is_cut_short_does_not_open(path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises((OSError, ValueError)):
            Pack(path)


@pytest.mark.parametrize(("old", "new"), [(b'"src/a":["', b'"src/a":[!'), (b"asrc/a", b"aSRC/a")])
def test_a_damaged_pack_is_dropped(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(PatchkitError, match="damaged"):
        Pack(path)["src/a"]
    assert not path.exists()
