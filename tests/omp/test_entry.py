"""The entry: on toy releases for each thing that it does, and on real ones for losing nothing."""

import base64
import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytest

from patchkit.base.errors import SourcesCannotRun
from patchkit.base.tree import join_path
from patchkit.omp.bundled_releases import DOCS_FILE
from patchkit.omp.chat_model import FAREWELL, reply, tool_outputs
from patchkit.omp.entry import entry_files, is_source
from patchkit.omp.install.disk import STAGING
from patchkit.omp.install.packages import Install
from patchkit.omp.probes import CHAT_HOME, CHAT_HOST
from patchkit.omp.sandbox import confine, run_omp
from patchkit.omp.standin import stand_in
from tests.support.features import ODD_PROJECT, features, in_project, write_entry
from tests.support.toy import Files, Toy, run_patchkit

RESTART = "needs a restart"


def switched(toy: Toy, files: Files, version: str = "30.0.0", entry: str = "dist/cli.js") -> Install:
    toy.publish(version, {entry: "console.log('the bundle');", **files}, entry=entry)
    toy.install(version)
    toy.edit(entry_files(install := Install(toy.root), toy.releases[version]))
    return install


def output(install: Install, **options) -> str:
    done = run_omp(install, [], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("entry", ["dist/cli.js", "bin/omp", "out/deep/main.mjs", "omp.js"])
def test_the_source_is_the_main_module_and_helpers_come_through_the_entry(toy, entry):
    source = """
        if (!Bun.isMainThread) self.onmessage = ({ data }) => postMessage(`${data} ${import.meta.main}`);
        else if (import.meta.main) {
            const worker = new Worker(Bun.main);
            worker.postMessage("first message");
            worker.onmessage = ({ data }) => (console.log(Bun.main, data), process.exit());
        }"""
    install = switched(toy, {"src/cli.ts": source}, entry=entry)
    assert output(install) == f"{install.root / entry} first message false\n"


def test_the_source_may_be_renamed_with_the_bundle_and_keeps_its_shebang(toy):
    files = {"src/cli.ts": None, "src/omp.ts": "#!/usr/bin/env -S bun --smol\nconsole.log('sources');"}
    assert output(switched(toy, files, entry="dist/omp.js")) == "sources\n"
    assert toy.read("dist/omp.js").startswith("#!/usr/bin/env -S bun --smol\n")


def test_a_release_without_sources_is_refused_by_name(toy):
    with pytest.raises(SourcesCannotRun, match=r"OMP 30\.0\.0 .* does not ship src/cli\.ts"):
        switched(toy, {"src/cli.ts": None})


@pytest.mark.parametrize("names", [["tsconfig.json"], ["bunfig.toml"], []])
def test_the_projects_compiler_settings_do_not_reach_the_sources(toy, names):
    runtime = "export const jsx = tag => `our ${tag}`, jsxDEV = jsx;"
    files = {
        "src/cli.ts": 'import view from "./view";\nimport text from "./a.d.ts" with { type: "text" };\n'
        "class Plain { declared?: string; }\nconsole.log(view, Object.keys(new Plain())[0], text);",
        "src/view.tsx": "/** @jsxImportSource @oh-my-pi/pi-tui */\nexport default <box />;",
        "src/a.d.ts": "declare class A {}",
        **{join_path("pi-tui", name): runtime for name in ("jsx-runtime.js", "jsx-dev-runtime.js")},
    }
    project = in_project({name: ODD_PROJECT[name] for name in names})
    assert output(switched(toy, files), files=project) == "our box declared declare class A {}\n"


def test_the_published_dashboard_is_embedded_as_in_the_bundle(toy):
    dashboard = {"index.html": b"<html>", "assets/index.js": bytes(range(256)) * 4}
    files = {
        "src/cli.ts": 'console.log(require("@oh-my-pi/omp-stats/src/server").default);',
        join_path("omp-stats", "src/server.ts"): 'export { default } from "./embedded-client.generated.txt";',
        join_path("omp-stats", "src/embedded-client.generated.txt"): "",
        **{join_path("omp-stats", f"dist/client/{name}"): data for name, data in dashboard.items()},
    }
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(output(switched(toy, files)))), mode="r:gz") as archive:
        assert {member.name: archive.extractfile(member).read() for member in archive} == dashboard


def test_docs_that_only_the_bundle_holds_are_taken_from_it(toy):
    docs = '["a.md","b/c.md"]\n' + base64.b64encode(gzip.compress(b'["A", "C"]')).decode()
    files = {
        "dist/cli.js": f'var other = ["x.md"], docs = `{docs}`;',
        "src/cli.ts": 'import "./internal-urls/docs-index";',
        "src/internal-urls/docs-index.ts": 'console.log(process.env.PI_DOCS_EMBED ?? "no docs");',
    }
    assert output(switched(toy, files, "17.2.15")) == f"{docs}\n"
    assert output(switched(toy, files, "17.3.5")) == "no docs\n"
    assert not (toy.root / DOCS_FILE).exists()


def test_an_undeclared_chalk_is_supplied_to_the_releases_that_lack_it(toy):
    files = {
        "src/cli.ts": 'import "./cli/collab-cli";',
        "src/cli/collab-cli.ts": 'import chalk from "chalk";\nconsole.log(chalk);',
        join_path("pi-utils", "chalk.js"): 'export default "their port";',
    }
    assert output(switched(toy, files, "18.2.0")) == "their port\n"
    assert "chalk" in run_omp(switched(toy, files, "18.2.3"), []).stderr


SESSION = {
    "src/cli.ts": """
        const load = name => import(name).then(module => module.default);
        console.log("ready");
        for await (const code of console) {
            await Bun.sleep(300);
            try { console.log(await new Function("load", `return ${code}`)(load)); }
            catch (error) { console.log(error.message); }
        }""",
    **{f"src/late/{name}.ts": f"export default 'old {name}';" for name in "abc"},
    "src/late/d.tsx": "export default 'old d';",
    "src/other/gone.ts": "export default 'old';",
    join_path("pi-ai", "index.ts"): "export default 'old sibling';",
}


@contextmanager
def session(install: Install) -> Iterator[Callable[[str], str]]:
    """Yield a way to evaluate code in a running toy."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with confine(install) as omp, omp.start([], text=True, **pipes) as process:

        def evaluate(code: str) -> str:
            print(code, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert process.stdout.readline() == "ready\n"
        yield evaluate
        assert RESTART in process.communicate()[1]


@pytest.mark.slow
def test_a_session_loads_nothing_of_the_release_that_replaced_it(toy):
    with session(switched(toy, SESSION)) as evaluate:
        assert evaluate("load('./late/a')") == "old a"
        toy.publish("31.0.0", {**SESSION, "src/other/gone.ts": None, "dist/cli.js": ""}, entry="dist/cli.js")
        toy.install("31.0.0")
        assert evaluate("load('./late/a')") == "old a"
        for code in (
            *(f"load('{name}')" for name in ("./late/b", "./late/d", "./other/gone", "@oh-my-pi/pi-ai")),
            "new Worker(Bun.main, { argv: ['__omp_worker_any'] })",
            "Bun.spawn([process.execPath, Bun.main, '__omp_worker_any'])",
        ):
            assert RESTART in evaluate(code), code
        assert evaluate("Bun.spawn([process.execPath, Bun.main]).exited") == "0"


@pytest.mark.slow
@pytest.mark.parametrize("begun_earlier", [False, True])
def test_a_session_refuses_only_the_files_that_were_patched_under_it(toy, tmp_path, begun_earlier):
    install = switched(toy, SESSION)
    if begun_earlier:
        (toy.root / STAGING).mkdir()
    with session(install) as evaluate:
        (toy.root / STAGING).mkdir(exist_ok=True)
        # Any event will do that leaves the folder's own time alone.
        os.utime(toy.root / "package.json", ns=(0, (toy.root / "package.json").stat().st_mtime_ns))
        assert evaluate("load('./late/a')") == "old a"
        toy.edit({"src/late/b.ts": "export default 'new b';"})
        assert RESTART in evaluate("load('./late/b')")
        (tmp_path / "link").hardlink_to(toy.root / "src/other/gone.ts")
        shutil.rmtree(toy.root / STAGING)
        assert [evaluate(f"load('./{name}')") for name in ("late/c", "other/gone")] == ["old c", "old"]


def test_which_edits_the_switch_would_bring_to_life():
    for path in ("src/cli.ts", "src/prompts/a.md", "package.json", "CHANGELOG.md", join_path("pi-utils", "src/a.ts")):
        assert is_source(path)
    for path in ("README.md", "dist/types/cli.d.ts", "scripts/bundle-dist.ts", "examples/a.ts"):
        assert not is_source(path)
    assert not is_source(join_path("pi-natives", "package.json"))
    assert not is_source(join_path("omp-stats", "src/client/App.tsx"))


@pytest.mark.real
@pytest.mark.parametrize(("version", "manager"), [("19.9.4", "bun"), ("18.2.3", "npm"), ("17.3.5", "bun")])
def test_a_real_release_loses_nothing(real_omp, version, manager):
    install = real_omp(version, manager)
    published = features(install)
    assert "tui.md" in published["docs_list"]
    assert "Component" in published["docs_page"]
    assert published["extension"] == "Measured 2.0KB"
    assert "A page" in published["search"]
    assert len(published["dashboard"]) > 1 and {status for status, _ in published["dashboard"].values()} == {200}
    assert "SESSION" in published["export"]

    write_entry(install)
    assert features(install) == published
    assert features(install, ODD_PROJECT) == published


@pytest.mark.real
@pytest.mark.parametrize("change", ["update", "revert"])
def test_a_real_session_asks_for_a_restart_and_keeps_its_conversation(real_omp, change):
    other, install = real_omp("19.9.1"), real_omp("19.9.4")
    assert run_patchkit("apply", "--no-verify").status == 0
    outputs = {}

    def serve(request):
        if request.host != CHAT_HOST:
            return None
        outputs.update(tool_outputs(request))
        if outputs or not request.json.get("tools"):
            return reply({})
        if change == "update":
            shutil.rmtree(install.root.parent)
            other.root.parent.rename(install.root.parent)
        else:
            subprocess.run([sys.executable, "-m", "patchkit", "revert"], check=True)
        return reply({"search": ("web_search", {"query": "anything"})})

    with stand_in(serve) as address, confine(install, stand_in=address, files=CHAT_HOME) as omp:
        done = omp.run(["-p", "My question."])
        [saved] = (file.read_text() for file in omp.home.glob(".omp/agent/sessions/*/*.jsonl"))
    assert RESTART in outputs["search"] and RESTART in done.stderr
    assert "My question." in saved and FAREWELL in saved
