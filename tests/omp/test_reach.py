import json
import subprocess
import sys

import pytest

from patchkit.base.tree import join_path
from patchkit.omp.install.packages import Install
from patchkit.omp.reach import cannot_run
from patchkit.omp.releases.published import installed_tree
from tests.support.toy import GREET, as_file

TUI = join_path("pi-tui", "")
NEW = "export const a = 1;\n"


def unreachable(install, files):
    return cannot_run(install, installed_tree(install), {path: as_file(text) for path, text in files.items()})


def release(toy, files={}, **options):
    toy.publish("2.0.0", files, **options)
    toy.install("2.0.0")
    return Install(toy.root)


def described(toy, **changed):
    return json.dumps(json.loads(toy.read("package.json")) | changed)


@pytest.mark.parametrize(
    ("added", "path"),
    [
        ('import { a } from "./new";', "src/new.ts"),
        ("export * from './new.js';", "src/new.ts"),
        ('import "./new";', "src/new/index.tsx"),
        ('const late = () => import(\n\t"../lib/new.ts"\n);', "lib/new.ts"),
        ('import text from "./notes.md" with { type: "text" };', "src/notes.md"),
        ('import table from "./table";', "src/table.json"),
        ('import "@oh-my-pi/pi-tui/parts/new";', f"{TUI}src/parts/new.ts"),
        ('new Worker(new URL("./worker.ts", import.meta.url));', "src/worker.ts"),
        ('Bun.file(join(packageFolder(), "assets", "logo.svg"));', "assets/logo.svg"),
        ("await import(`./languages/${code}`);", "src/languages/nl.ts"),
        ('await import("./languages/" + code);', "src/languages/nl.ts"),
        ("for (const name of readdirSync(themes)) load(name);", "src/themes/dark.json"),
        ('import "../scripts/make";', "scripts/make.ts"),
    ],
)
def test_a_new_file_runs_only_once_it_is_named(toy, added, path):
    install = release(toy, {f"{TUI}src/index.ts": NEW})
    assert list(unreachable(install, {path: NEW, "src/greet.ts": GREET + "greet('');\n"})) == [path]
    assert unreachable(install, {path: NEW, "src/greet.ts": f"{GREET}{added}\n"}) == {}


def test_files_that_only_import_each_other_do_not_run(toy):
    install = Install(toy.root)
    files = {"src/a.ts": 'import "./b";\n', "src/b.ts": 'import "./a";\nimport "./deep/c";\n', "src/deep/c.ts": NEW}
    assert unreachable(install, files) == dict.fromkeys(files, "it is a new file that nothing imports")
    assert list(unreachable(install, files | {"src/loud.ts": '// import "./a";\n'})) == list(files)
    assert list(unreachable(install, files | {"src/loud.ts": 'import "./c";\n'})) == list(files)
    assert unreachable(install, files | {"src/loud.ts": 'import "./a";\n'}) == {}


@pytest.mark.parametrize("path", ["src/parts.ts", "src/parts/index.tsx", "src/loud.tsx", "tsconfig.json", "README.md"])
def test_a_file_that_needs_no_new_import_can_run(toy, path):
    assert unreachable(release(toy, {"src/parts/index.ts": NEW}), {path: NEW, "src/greet.ts": None}) == {}


@pytest.mark.parametrize(
    ("code", "path"),
    [
        ('readdirSync(path.join(import.meta.dir, "..", "plugins"));', "src/plugins/mine.ts"),
        ('new Bun.Glob("*.ts").scanSync(import.meta.dir);', "src/core/mine.ts"),
        ("const here = import.meta.dirname;\nreaddirSync(here);", "src/core/mine.ts"),
        ("await import(`./languages/${code}.ts`);", "src/core/languages/nl.ts"),
        ("await import(`./${name}.ts`);", "src/core/mine.ts"),
        ('existsSync(new URL("../../local.json", import.meta.url));', "local.json"),
        ('import "../../scripts/make";', "scripts/beside.ts"),
    ],
)
def test_a_file_that_the_published_code_finds_can_run(toy, code, path):
    install = release(toy, {"src/core/load.ts": f"{code}\npath.join(import.meta.dir, '..');\n"})
    files = {path: 'import "@oh-my-pi/pi-coding-agent/needed";\n', "src/needed.ts": NEW, "src/stray.ts": NEW}
    assert list(unreachable(install, files)) == ["src/stray.ts"]


@pytest.mark.parametrize(
    ("wanted", "listed"),
    [
        *((wanted, True) for wanted in ("2.4.0", "^3.0.0", "^2.5.0", "^1", "~2.2.0", ">=2.3.5", "2.2")),
        *((wanted, False) for wanted in ("2.3.4", "^2.1.0", "~2.3.1", ">=1.0.0", "2", "2.3", "1 || 2", "latest")),
    ],
)
def test_a_dependency_is_compared_with_the_installed_one(toy, wanted, listed):
    toy.edit({"node_modules/yaml/package.json": '{"version": "2.3.4"}'})
    found = unreachable(Install(toy.root), {"package.json": described(toy, dependencies={"yaml": wanted})})
    reason = f"it asks for yaml {wanted}, but 2.3.4 is installed, and a patch installs no packages"
    assert found == ({"package.json": reason} if listed else {})


def test_a_package_json_with_other_changes_can_run(toy):
    install, absent = Install(toy.root), {"dependencies": {"absent": "1.0.0"}}
    assert "it is not installed" in unreachable(install, {"package.json": described(toy, **absent)})["package.json"]
    assert unreachable(install, {"package.json": described(toy, **absent, type="module")}) == {}
    assert unreachable(install, {"package.json": "[broken"}) == {}


@pytest.mark.parametrize(
    ("exports", "loaded"),
    [
        ({".": {"types": "./dist/a.d.ts", "bun": "./src/a.ts", "default": "./dist/a.js"}}, False),
        ({".": "./src/a.ts", "./built": {"types": "./dist/a.d.ts", "import": "./dist/a.js"}}, True),
        (None, True),
    ],
)
def test_a_siblings_dist_runs_if_its_exports_lead_there(toy, exports, loaded):
    install = release(toy, {f"{TUI}dist/b.js": NEW})
    found = unreachable(install, {f"{TUI}package.json": json.dumps({"exports": exports}), f"{TUI}dist/b.js": ""})
    assert list(found) == ([] if loaded else [f"{TUI}dist/b.js"])


def test_importing_it_is_cheap():
    heavy = "{'subprocess', 'tempfile', 'tree_sitter', 'packaging'}"
    code = f"import sys, patchkit.omp.reach; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.real
def test_on_the_newest_release(real_omp):
    dead = {
        "src/tools/mine.ts": "nothing imports",
        "src/mine/index.ts": "nothing imports",
        "src/prompts/system/mine.md": "nothing imports",
        "scripts/bundle-dist.ts": "build script",
        join_path("omp-stats", "build.ts"): "build script",
        join_path("omptype", "dist/js/index.js"): "from src/, not from dist/",
        join_path("pi-ai", "dist/types/index.d.ts"): "only declares types",
    }
    live = ["src/cli.ts", "src/tools.ts", "CHANGELOG.md", "dist/docs-index.generated.txt"]
    live += [join_path("omp-stats", "dist/client/index.html"), join_path("pi-natives", "native/index.js")]
    found = unreachable(real_omp("19.9.4"), dict.fromkeys([*dead, *live], NEW))
    assert found.keys() == dead.keys()
    assert all(words in found[path] for path, words in dead.items())
