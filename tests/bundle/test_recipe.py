"""Recipes of other releases, made by changing that of 18.2.3."""

import base64
import gzip
import random

import pytest

from patchkit.errors import PatchkitError
from patchkit.runtime.bundle import build_bundle
from patchkit.runtime.published import installed_tree
from patchkit.tree import File, Overlay
from tests.support.edits import read
from tests.support.releases import clone_release

pytestmark = pytest.mark.real
RECIPE = "scripts/bundle-dist.ts"
START = "await cleanBundleOutputs();"
END = "await ensureShebang();"

REWORDED = """
import { $ } from "bun";
import { join } from "node:path";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import * as legacy from "./legacy-pi-virtual-module.ts";
import * as docs from "./generate-docs-index";

const out = join(import.meta.dirname, "../dist");
const leftOut = new Set("puppeteer-core @babel/parser fastembed onnxruntime-node".split(" "));
await mkdir(out, { recursive: true });
await $`bun --cwd=../stats run gen:stats`.quiet();
const { payload } = await docs.buildDocsIndexPayload();
const constants: Record<string, string> = { PI_DOCS_EMBED: payload, PI_BUNDLED: "true" };
await Bun.build({
    minify: { keepNames: true, identifiers: true, syntax: true, whitespace: true },
    define: Object.fromEntries(Object.entries(constants).map(([k, v]) => [`process.env.${k}`, JSON.stringify(v)])),
    external: [...leftOut.add("@oh-my-pi/pi-natives").add("@huggingface/transformers")],
    plugins: [await legacy.createLegacyPiVirtualModulePlugin()],
    entrypoints: ["./src/cli.ts"], outdir: out, target: "bun",
});
await writeFile(join(out, "cli.js"), await readFile(join(out, "cli.js"), "utf8"));
console.log("done");
"""

BY_COMMAND = """
const externals = ["puppeteer-core", "@babel/parser", "@oh-my-pi/pi-natives", "@huggingface/transformers",
    "fastembed", "onnxruntime-node", "omp-legacy-pi-modules"].flatMap(name => ["--external", name]);
await Bun.spawn(["bun", "--cwd=../stats", "scripts/generate-client-bundle.ts", "--generate"]).exited;
await Bun.spawn(["bun", "build", "--target=bun", "--outdir", "dist", "--minify", "--keep-names", ...externals,
    "--define", 'process.env.PI_BUNDLED="true"', "--define", `process.env.PI_DOCS_EMBED=${JSON.stringify(
    (await buildDocsIndexPayload()).payload)}`, "./src/cli.ts"]).exited;
import { buildDocsIndexPayload } from "./generate-docs-index";
"""


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    return clone_release("18.2.3", tmp_path_factory.mktemp("recipes") / "prefix")


@pytest.fixture
def published(install, registry_access):
    return installed_tree(install)


def with_text(published, path, old, new):
    text = published[path].data.decode()
    assert old in text
    return Overlay(published, {path: File(text.replace(old, new, 1).encode())})


def test_rewording_changes_nothing(install, published):
    reworded = Overlay(published, {RECIPE: File(REWORDED.encode())})
    assert build_bundle(install, reworded) == build_bundle(install, published)


def test_a_command_line_means_the_same_as_options(real_omp):
    """Releases before 16.4.4 spell their recipe as `bun build ...`."""
    install = real_omp("17.3.5")
    published = installed_tree(install)
    by_command = Overlay(published, {RECIPE: File(BY_COMMAND.encode())})
    assert build_bundle(install, by_command) == build_bundle(install, published)


def test_what_the_recipe_does_to_its_output_is_done(install, published):
    step = 'await Bun.write(cliPath, (await Bun.file(cliPath).text()) + "// sealed");'
    assert build_bundle(install, with_text(published, RECIPE, END, END + step))["dist/cli.js"].data.endswith(b"sealed")


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        (RECIPE, START, 'await runCommand(["bun", "run", "gen:icons"]);', "runs `bun run gen:icons`"),
        (RECIPE, START, 'try { await runCommand(["make"]); } catch {}', "runs `make`"),
        (RECIPE, START, "await Bun.$`bun run gen:icons`;", "runs `bun run gen:icons`"),
        (RECIPE, START, 'await Bun.write(path.join(packageDir, "src/icons.ts"), "");', "touches icons.ts"),
        (RECIPE, START, 'await fs.cp("../wasm", outDir);', "fs.cp"),
        (RECIPE, START, "const key = process.env.RELEASE_KEY;", "process.env.RELEASE_KEY"),
        (RECIPE, START, 'await fetch("https://icons.example");', "fetch"),
        (RECIPE, START, "return;", "does not write dist/cli.js"),
        (RECIPE, "define: {", 'define: { "process.env.PI_ICONS": "1",', "define process.env.PI_ICONS"),
        (RECIPE, "plugins: [", 'plugins: [{ name: "icons", setup() {} }, ', "plugin icons"),
        (RECIPE, "throw: false,", "splitting: true,", "option splitting"),
        (RECIPE, "entrypoints: [", 'entrypoints: ["src/worker.ts", ', "entry point"),
        (RECIPE, "const packageDir", 'import "./embed-icons";\nconst packageDir', "imports ./embed-icons"),
        ("package.json", '"prepack": "', '"prepack": "bun run gen:icons && ', "prepack runs `bun run gen:icons`"),
    ],
)
def test_an_unknown_step_is_refused_by_name(install, published, path, old, new, reason):
    with pytest.raises(PatchkitError, match="not understood") as caught:
        build_bundle(install, with_text(published, path, old, new))
    assert reason in caught.value.message
    assert caught.value.exit_status == 2
    assert read(install, "dist/cli.js") == published["dist/cli.js"].data


def test_a_missing_recipe_is_refused(install, published):
    with pytest.raises(PatchkitError, match="not understood"):
        build_bundle(install, Overlay(published, {RECIPE: None}))


def test_an_archive_that_the_rebuild_would_lose_is_refused(install, published):
    archive = base64.b64encode(gzip.compress(random.Random(0).randbytes(2000))).decode()
    with pytest.raises(PatchkitError, match="embeds an archive"):
        build_bundle(install, with_text(published, "dist/cli.js", "var ", f'var icons="{archive}",'))
