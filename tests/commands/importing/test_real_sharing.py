"""A stranger's diff, from `import` through a conflict to a second user and to upstream, on a real release."""

import re
from pathlib import Path

import pytest

from patchkit.omp.sandbox import run_omp
from tests.support.diffs import commit, files, git, read_tree
from tests.support.toy import run_patchkit

HELP, CLI = "src/commands/launch-help.ts", "node_modules/@oh-my-pi/pi-utils/src/cli.ts"
IN_MONOREPO = {HELP: f"packages/coding-agent/{HELP}", CLI: "packages/utils/src/cli.ts"}
# No release ever said "AI pair programmer". The tabs are spaces, and the counts are missing.
STRANGERS = f"""\
--- a/{IN_MONOREPO[HELP]}
+++ b/{IN_MONOREPO[HELP]}
@@
 export const launchHelp = {{
-    description: "AI pair programmer",
+    description: "My pair programmer",
     hidden: true,
     args: {{
@@
         messages: Args.string({{
-            description: "Messages to send (prefix files with @)",
+            description: "Words to send",
             required: false,
"""
FOLLOW_UP = f"""\
--- a/{IN_MONOREPO[HELP]}
+++ b/{IN_MONOREPO[HELP]}
@@
 \t\tmessages: Args.string({{
-\t\t\tdescription: "Words to send",
+\t\t\tdescription: "Kind words to send",
--- a/{IN_MONOREPO[CLI]}
+++ b/{IN_MONOREPO[CLI]}
@@
 \tlines.push(`${{bin}} v${{version}}\\n`);
-\tlines.push("USAGE");
+\tlines.push("HOW TO USE IT");
"""


@pytest.mark.real
def test_from_a_conflict_to_a_second_user_and_upstream(real_omp, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr("patchkit.commands.importing.base.MOST_DOWNLOADS", 0)

    def patchkit(user: str, *arguments: object, status: int = 0):
        done = run_patchkit("--manifest", tmp_path / user / "manifest.yaml", *arguments)
        assert done.status == status, done
        return done

    install = real_omp("19.9.4")
    published = files({IN_MONOREPO[path]: Path(install.locate(path)).read_bytes() for path in IN_MONOREPO})
    (tmp_path / "wording.patch").write_text(STRANGERS)
    assert patchkit("first", "import", tmp_path / "wording.patch", "--json", status=1).json["base"] is None
    work = Path(patchkit("first", "rebase", "wording", "--json", status=1).json["folder"], HELP)
    resolved, count = re.subn(r"(?ms)^<<<<<<< .*?^=======\n(.*?)^>>>>>>> [^\n]*\n", r"\1", work.read_text())
    assert count == 1 and '{\n\tdescription: "My pair programmer",\n\thidden' in resolved
    work.write_text(resolved)
    patchkit("first", "rebase", "wording", "--no-verify")
    (tmp_path / "kinder.patch").write_text(FOLLOW_UP)
    assert patchkit("first", "import", tmp_path / "kinder.patch", "--json").json["requires"] == ["wording"]
    (tmp_path / "shared.txt").write_text(patchkit("first", "export", "kinder").out)
    mails = patchkit("first", "export", "kinder", "--upstream").out

    second = real_omp("19.9.4")
    patchkit("second", "import", tmp_path / "shared.txt")
    patchkit("second", "apply", "kinder", "--no-verify")
    said = run_omp(second, ["--help"]).stdout
    assert "Kind words to send" in said and "HOW TO USE IT" in said

    commit(monorepo := tmp_path / "monorepo", published)
    git(monorepo, "am", stdin=mails.encode())
    assert read_tree(monorepo) == files({IN_MONOREPO[p]: Path(second.locate(p)).read_bytes() for p in IN_MONOREPO})
