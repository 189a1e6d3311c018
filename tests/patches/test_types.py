"""The shipped patches add no type error of any kind, on any release that the suite runs."""

import pytest

from patchkit.engine.catalog import Catalog
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.stack import Stack
from patchkit.omp.releases.published import installed_tree
from patchkit.omp.typecheck import new_type_errors

pytestmark = pytest.mark.real


@pytest.mark.parametrize("version", ["13.19.0", "14.9.9", "17.3.5", "18.2.3", "19.9.1", "19.9.4"])
def test_the_default_patches_and_then_all_of_them_are_well_typed(real_omp, version):
    install, catalog = real_omp(version), Catalog(None)
    published, shipped = installed_tree(install), catalog.manifest(version).patches
    assert len(shipped) == 6
    for patches in ([patch for patch in shipped if patch.enabled], shipped):
        stack = Stack(PatchCache(catalog), published, version)
        assert stack.add_fitting(patches) == {}
        assert any(path.endswith(".ts") for path in stack.tree.changes)
        assert [str(problem) for problem in new_type_errors(install, published, stack.tree.changes)] == []
