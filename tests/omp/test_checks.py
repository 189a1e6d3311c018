import json

import pytest

from patchkit.base.errors import CheckFailed
from patchkit.omp.checks import check_starts, check_syntax
from patchkit.omp.install.packages import PACKAGE, Install
from tests.support.edits import append, put
from tests.support.features import write_entry

pytestmark = pytest.mark.usefixtures("registry_access")


def package(folder, files, bare=False):
    dependencies = {"@oh-my-pi/pi-ai": "1.0.0"} if bare else {}
    (folder / "package.json").write_text(
        json.dumps({"name": PACKAGE, "version": "1.0.0", "dependencies": dependencies})
    )
    install = Install(folder)
    for path, text in files.items():
        put(install, path, text.encode())
    return install


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("src/a b.ts", "let a: number = 1;\nlet b = (;\n", "src/a b.ts:2: Unexpected ;"),
        ("src/a.ts", "const a = 1;\n\nconst a = 2;\n", "src/a.ts:3: .* already been declared"),
        ("src/a.js", "\nlet a: number;\n", "src/a.js:2:"),
        ("src/a.tsx", "export const a = <b></i>;\n", "src/a.tsx:1:"),
        ("src/a.json", '{\n"a": 1,\n"b": }\n', "src/a.json:3:"),
        ("src/a.ts", '\nimport { b } from "./b";\nb();\n', 'src/a.ts:2: Could not resolve: "./b"'),
        ("src/a.ts", 'export const b = () => import("../b");\n', 'src/a.ts:1: Could not resolve: "../b"'),
    ],
)
def test_broken_code_is_named_with_its_line(tmp_path, path, text, complaint):
    with pytest.raises(CheckFailed, match=complaint):
        check_syntax(package(tmp_path, {path: text}), [path])


def test_sound_code_passes_and_is_not_run(tmp_path):
    files = {
        "src/a.ts": 'import type { T } from "./absent";\nimport text from "./a.md" with { type: "text" };\n'
        'import { b } from "./b.js";\nimport "some-package";\nthrow new Error(text + b);\n',
        "src/b.ts": "export const b = <T,>(value: T) => value;\n",
        "src/a.md": "let (",
        "src/a.d.ts": "export const a: number;\n",
        "tsconfig.json": "{ /* a comment */ }",
    }
    install = package(tmp_path, files)
    check_syntax(install, [*files, "src/deleted.ts"])
    (tmp_path / "src/b.ts").unlink()
    with pytest.raises(CheckFailed, match=r"\./b\.js"):
        check_syntax(install, files)


def test_a_bare_tarball_is_only_parsed(tmp_path):
    install = package(tmp_path, {"src/a.ts": 'import "./absent";', "src/b.ts": "let ("}, bare=True)
    with pytest.raises(CheckFailed) as caught:
        check_syntax(install, ["src/a.ts", "src/b.ts"])
    assert "src/b.ts:1" in caught.value.message
    assert "src/a.ts" not in caught.value.message


@pytest.mark.real
@pytest.mark.parametrize("version", ["14.9.9", "19.9.4"])
def test_starting_loads_the_code_that_version_does_not(real_omp, version):
    install = real_omp(version)
    if install.bundled:
        write_entry(install)
    check_starts(install)
    append(install, "src/sdk.ts", 'throw new Error("broken on load");\n')
    with pytest.raises(CheckFailed, match="broken on load") as caught:
        check_starts(install)
    assert len(caught.value.message) < 2500
