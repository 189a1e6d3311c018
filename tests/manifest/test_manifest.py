"""Reading and validating manifests."""

import json
from itertools import pairwise
from pathlib import Path

import jsonschema
import pytest
import yaml

from patchkit.base.errors import PatchkitError
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest, user_manifest
from patchkit.manifest.schema import SCHEMA
from patchkit.manifest.versions import choose_variant, contains, parse_version

CLEAN = """\
format: 1
patches:
  - id: no
    summary: 搜索
    upstream: ">=18.10"
    variants:
      - base: 18.10
        diff: a.diff
"""


@pytest.fixture
def load(tmp_path: Path):
    (tmp_path / "a.diff").write_text("a")

    def load(content: str | bytes, version: str = "18.2.0"):
        (tmp_path / "m.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_manifest(tmp_path / "m.yaml", version)

    return load


def problems(load, content: str | bytes) -> str:
    with pytest.raises(PatchkitError) as caught:
        load(content)
    assert caught.value.exit_status == 2
    return caught.value.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_values_stay_the_text_that_was_typed(load, encoding: str, newline: str) -> None:
    (patch,) = load(CLEAN.replace("\n", newline).encode(encoding)).patches
    assert (patch.id, patch.summary, patch.recipe.base, patch.upstream) == ("no", "搜索", "18.10", False)


def test_every_problem_is_reported_with_its_line(load) -> None:
    message = problems(
        load,
        "format: 1\n"
        "patches:\n"
        "  - id: one\n"
        "    sumary: typo\n"
        "    enabled: perhaps\n"
        "    enabled: true\n"
        "    requires: [tow]\n"
        "    verify: [codex-byoc]\n"
        "    variants:\n"
        "      - omp: 18 or so\n"
        "        diff: missing.diff\n"
        "        anchors: {../x: {}}\n"
        "  - id: two\n"
        "  - id: two\n"
        "  - summary: nameless\n",
    )
    for expected in (
        "m.yaml:4: unknown key `sumary`; the nearest is `summary`",
        "m.yaml:5: `enabled` must be true or false",
        "m.yaml:6: the key `enabled` is repeated",
        "m.yaml:3: `one` requires the unknown patch `tow`; the nearest is `two`",
        "m.yaml:8: an entry of `verify` names no suite",
        "m.yaml:10: `omp` must be a range",
        "m.yaml:11: `diff` names a file that does not exist",
        "m.yaml:12: a key must be a path inside",
        "m.yaml:14: the id `two` is repeated",
        "`two` needs `variants`",
        "m.yaml:15: an entry of `patches` needs `id`",
    ):
        assert expected in message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
CIRCLE = "format: 1\npatches:\n" + "".join(
    f"  - {{id: {a}, requires: [{b}], variants: [{{diff: a.diff}}]}}\n" for a, b in ("xy", "yx")
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("- a list\n", "must be a mapping"),
        ("format: 2\n", "newer patchkit"),
        ("format:\n", "needs `format`"),
        ("format: 1\npatches:\n  - id:\n", "needs `id`"),
        ("format: 1\npatches:\n  - {id: a, variants: [{diff: }]}\n", "needs `diff`"),
        ("format: 1\npatches:\n\t- id: a\n", "not tabs"),
        (CLEAN.encode("gbk"), "not UTF-8"),
        (CIRCLE, "circle: x, y, x"),
        (BOMB, "limit of 500,000 values"),
        ("a: &a [*a]\n", "limit"),
        ("[" * 100, "32 levels"),
        ("#" * (5 << 20), "limit of 4 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_manifests_name_the_cause(load, content: str | bytes, cause: str) -> None:
    assert cause in problems(load, content)


def test_a_diff_over_the_limit_is_refused(load, tmp_path: Path) -> None:
    with (tmp_path / "a.diff").open("wb") as sparse:
        sparse.truncate(65 << 20)
    assert "limit of 64 MiB" in problems(load, CLEAN)


def test_the_cache_follows_content(load, tmp_path: Path) -> None:
    first = load(CLEAN).patches[0]
    (tmp_path / "a.diff").write_text("b")
    assert load(CLEAN).patches[0].recipe != first.recipe
    assert load(CLEAN.replace("id: no", "id: on")).patches[0].id == "on"


@pytest.mark.parametrize(
    ("specifier", "version", "expected"),
    [
        (">=18.2.0", "18.2.0-canary.3", False),
        ("<18.2.0", "18.2.0-canary.3", True),
        ("<18.2.0", "18.2.0-1", True),
        (">18.1.21", "18.2.0-1", True),
        (">=18.2.0-canary.3", "18.2.0-canary.10", True),
        (">=18.2.0-canary.3", "18.2.0-canary.2", False),
        (">=18.10", "18.9.0", False),
        ("==18.2.*", "18.2.3+build.1", True),
    ],
)
def test_versions_are_ordered_as_npm_orders_them(specifier: str, version: str, expected: bool) -> None:
    assert contains(specifier, version) is expected


@pytest.mark.parametrize(("version", "base"), [("1.0.0", "2.0.0"), ("2.5.0", "2.0.0"), ("10.0.0", "10.0.0")])
def test_the_variant_made_nearest_below_is_chosen(version: str, base: str) -> None:
    assert choose_variant([{"base": "10.0.0"}, {"base": "2.0.0"}, {"base": "3.0.0"}], version) == {"base": base}


def test_the_users_manifest_is_the_default_and_can_switch_on_a_built_in_patch(tmp_path: Path, monkeypatch) -> None:
    monkeypatch.chdir(tmp_path)
    (tmp_path / "manifest.yaml").write_text("never read")
    assert load_manifest(None, "18.2.3").path == builtin_manifest()

    user_manifest().parent.mkdir(parents=True)
    user_manifest().write_text("format: 1\ninclude: [builtin]\npatches:\n  - {id: codex-byok, enabled: false}\n")
    patch = load_manifest(None, "18.2.3").get("codex-byok")
    assert not patch.enabled
    assert patch.recipe == load_manifest(builtin_manifest(), "18.2.3").get("codex-byok").recipe


def test_the_published_schema_is_the_one_that_validates() -> None:
    assert json.loads((Path(__file__).parents[2] / "docs/manifest.schema.json").read_text()) == SCHEMA
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate(yaml.safe_load(builtin_manifest().read_text()), SCHEMA)


def test_prereleases_sort_as_npm_sorts_them() -> None:
    suffixes = ["-1", "-2", "-10", "-alpha", "-alpha.1", "-alpha.beta", "-beta", "-beta.2", "-beta.11", "-rc.1", ""]
    versions = ["18.1.99", *(f"18.2.0{suffix}" for suffix in suffixes)]
    assert all(parse_version(low) < parse_version(high) for low, high in pairwise(versions))


@pytest.mark.parametrize(
    ("version", "tested"), [("18.3.4", True), ("18.5.2", False), ("19.3.0", False), ("19.9.1", True)]
)
def test_the_shipped_patches_claim_no_release_that_was_not_tried(version: str, tested: bool) -> None:
    assert load_manifest(builtin_manifest(), version).get("codex-byok").in_tested_range == tested
