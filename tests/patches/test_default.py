"""The three default patches: on real installs, through `patchkit` and `omp q`; and on every release on npm."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from patchkit.engine.catalog import Catalog
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.stack import Stack
from patchkit.omp.checks import check_syntax
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.releases.published import release_tree
from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.drive import search_by_command, search_in_conversation
from patchkit.oracle.home import ACCOUNT_ID, OAUTH_TOKEN
from patchkit.oracle.reference.backend import MODEL_VARIABLE, OFFICIAL_URL
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenario import Search, Seen, Setup, query_for
from patchkit.oracle.scenarios.replies import looked_in, message, opened, refusal, reply, searched
from patchkit.oracle.scenarios.services import (
    EXA_URL,
    GATEWAY_MODEL,
    LOGIN_PROVIDER,
    OFFICIAL_MODEL,
    WITH_GATEWAY,
    Services,
    gateway,
    home,
)
from tests.support.releases import CACHE, RealOmp
from tests.support.toy import snapshot

pytestmark = pytest.mark.real

PATCHES = ["codex-byok", "codex-layered-sources", "cli-search-preference"]
ON_NPM = "13.19.0 14.9.9 17.2.15 17.3.5 18.1.16 18.1.17 18.1.20 18.1.21 18.2.0 18.2.3 18.2.9 18.3.4 19.9.1 19.9.4"
GATEWAY_URL = "https://codex-proxy.example/v1/responses"
GATEWAY_KEY = "sk-secret-of-codex-proxy"

# Each reply has the layers below its own too. A host is named for where it stands.
VISITS = [searched(), opened("https://opened.test/"), looked_in("https://looked-in.test/")]
LINKS = "见[the page](https://linked.test/a_(b)) and https://bare.test/c."
LAYERS = {
    ("cited",): reply(*VISITS, message(LINKS, "https://cited.test/")),
    ("linked", "bare"): reply(*VISITS, message(LINKS)),
    ("opened", "looked-in"): reply(*VISITS, message("No address here.")),
}


def patchkit(*arguments: str) -> dict[str, Any]:
    done = subprocess.run([sys.executable, "-m", "patchkit", "--json", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def search(install: Install, setup: Setup, options: Sequence[str] = (), response: Response | None = None) -> Seen:
    services = Services(gateway=response) if response else Services()
    return search_by_command(install, setup, options, Search("what is new", services.serve))


def route(seen: Seen) -> list[str]:
    """The stand-ins that the search reached. OMP also tries keyless engines, which are refused."""
    return list(dict.fromkeys(request.url for request in seen.requests if Services().serve(request)))


def listed_hosts(seen: Seen) -> tuple[str, ...]:
    return tuple(re.findall(r"\(([\w-]+)\.test\)", seen.text.partition("Sources")[2]))


def source_hosts(result: dict[str, Any]) -> tuple[str, ...]:
    return tuple(source["url"].split("/")[2].removesuffix(".test") for source in result["sources"])


def stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def check_gateway(install: Install, options: Sequence[str]) -> None:
    for hosts, response in LAYERS.items():
        seen = search(install, WITH_GATEWAY, options, response)
        assert (seen.failed, listed_hosts(seen)) == (False, hosts), seen.text
        [request] = seen.requests
        assert request.url == GATEWAY_URL
        assert request.headers["authorization"] == f"Bearer {GATEWAY_KEY}"
        assert request.headers["x-team"] == "secret-team"
        assert "chatgpt-account-id" not in request.headers
        assert OAUTH_TOKEN not in str(request)
        assert request.json["model"] == "gpt-5.4(xhigh)"
        assert request.json["tool_choice"] == {"type": "web_search"}
        assert [tool["type"] for tool in request.json["tools"]] == ["web_search"]


def check_login(install: Install, options: Sequence[str]) -> None:
    seen = search(install, home(gateway(), default="elsewhere/chat"), options)
    [request] = seen.requests
    assert (seen.failed, request.url) == (False, OFFICIAL_URL), seen.text
    assert request.headers["authorization"] == f"Bearer {OAUTH_TOKEN}"
    assert request.headers["chatgpt-account-id"] == ACCOUNT_ID
    assert GATEWAY_KEY not in str(request)


@pytest.mark.parametrize("version", ["13.19.0", "14.9.9", "17.3.5", "18.2.3"])
def test_the_patches_go_live_and_come_out_again(version: str, real_omp: RealOmp, tmp_path: Path) -> None:
    install = real_omp(version)
    published = snapshot(install.root)
    caches = list((CACHE / "bun").glob(f"{PACKAGE}@{version}@*"))
    assert caches
    # A clone on another disk shares no file with Bun's cache, so here are hardlinks that it does share.
    caches.append(shutil.copytree(install.root, tmp_path / "hardlinks", copy_function=os.link))
    cached = [snapshot(folder) for folder in caches]
    codex = ["--provider", "codex"]
    prefers_exa = home(gateway(), default=GATEWAY_MODEL, prefer="exa")
    reads_preference = release_of(version).command_reads_preference

    assert route(search(install, WITH_GATEWAY, codex)) == [OFFICIAL_URL]
    assert route(search(install, prefers_exa)) == [EXA_URL if reads_preference else OFFICIAL_URL]

    states = {patch["id"]: patch["state"] for patch in patchkit("apply")["patches"]}
    assert [states[name] for name in PATCHES] == ["applied", "applied", "upstream" if reads_preference else "applied"]
    check_gateway(install, codex)
    check_login(install, codex)
    assert route(search(install, prefers_exa)) == [EXA_URL]
    assert [snapshot(folder) for folder in caches] == cached

    written = stamps(install.root)
    assert patchkit("apply")["files"] == []
    assert stamps(install.root) == written

    patchkit("revert")
    assert snapshot(install.root) == published
    assert [snapshot(folder) for folder in caches] == cached


@pytest.mark.parametrize(("version", "options"), [("19.9.1", ["--no-verify"]), ("19.9.4", [])])
def test_any_id_searches_and_both_paths_list_every_layer(version: str, options: list[str], real_omp: RealOmp) -> None:
    install = real_omp(version)
    published = snapshot(install.root)
    qwen = gateway("codex-proxy", "qwen-plus")
    user = home(qwen, LOGIN_PROVIDER, chain=["codex-proxy/qwen-plus", OFFICIAL_MODEL])
    assert route(search(install, user)) == [OFFICIAL_URL]

    states = {patch["id"]: patch["state"] for patch in patchkit("apply", *options)["patches"]}
    assert [states[name] for name in PATCHES] == ["applied", "applied", "upstream"]
    seen = search(install, user, response=LAYERS["linked", "bare"])
    [request] = seen.requests
    assert (seen.failed, request.url, request.json["model"]) == (False, GATEWAY_URL, "qwen-plus")
    assert request.headers["authorization"] == f"Bearer {GATEWAY_KEY}"
    assert "linked.test" in seen.text and "opened.test" not in seen.text

    by_path = {"openai": lambda response: Services(response), "codex": lambda response: Services(None, response)}
    expected = list(itertools.product(by_path, LAYERS))
    searches = [Search(query_for(f"{path} {hosts}"), by_path[path](LAYERS[hosts]).serve) for path, hosts in expected]
    results = [one.details["response"] for one in search_in_conversation(install, user, [searches])]
    assert [(result["provider"], source_hosts(result)) for result in results] == expected

    patchkit("revert")
    assert snapshot(install.root) == published


def test_a_rejected_key_command_is_run_again_as_published(real_omp: RealOmp) -> None:
    install = real_omp("19.9.4")
    patchkit("apply", "--no-verify", "codex-byok")
    counting = gateway(apiKey='!echo >> "$HOME/runs"; echo sk-key-$(wc -l < "$HOME/runs")')

    def serve(request: Request) -> Response | None:
        return refusal(401) if request.headers.get("authorization") == "Bearer sk-key-1" else Services().serve(request)

    seen = search_by_command(install, home(counting), ["--model", GATEWAY_MODEL], Search("what is new", serve))
    assert not seen.failed, seen.text
    assert [request.headers["authorization"] for request in seen.requests] == ["Bearer sk-key-1", "Bearer sk-key-2"]


def test_a_failing_gateway_gives_no_credential_away(real_omp: RealOmp) -> None:
    install = real_omp("18.2.3")
    patchkit("apply", "--no-verify", "codex-byok")
    codex = ["--provider", "codex"]

    quoting = json_response({"error": f"No such key: {GATEWAY_KEY} of secret-team"}, 400)
    seen = search(install, WITH_GATEWAY, codex, quoting)
    assert (seen.failed, route(seen)) == (True, [GATEWAY_URL])
    assert "No such key" in seen.text
    assert "secret" not in seen.text

    seen = search(install, home(gateway(apiKey="!exit 1"), default=GATEWAY_MODEL), codex)
    assert (seen.failed, route(seen)) == (True, [])
    assert "gave no key" in seen.text


def test_the_gateway_takes_only_its_own_place_in_the_web_role(real_omp: RealOmp) -> None:
    install = real_omp("18.2.9")
    patchkit("apply", "--no-verify")
    check_gateway(install, ["--model", GATEWAY_MODEL])

    without_codex = {"providers": {"webSearchExclude": ["codex"]}}
    assert route(search(install, WITH_GATEWAY._replace(config={**WITH_GATEWAY.config, **without_codex}))) == [EXA_URL]
    # The id is one of the role's default selectors, but nobody asked for this gateway.
    reseller = home(gateway("hub", "google/gemini-2.5-flash"), default="elsewhere/chat")
    assert route(search(install, reseller)) == [OFFICIAL_URL]


def test_links_are_found_in_any_prose_where_omp_finds_none(real_omp: RealOmp) -> None:
    install = real_omp("13.19.0")
    patchkit("apply", "--no-verify", "codex-layered-sources", "codex-byok")
    found_in = {
        "详见https://a.test/北京，以及（https://b.test/）。": ["https://a.test/北京", "https://b.test/"],
        '[[1]](https://a.test/ "tip") [https://no.test/](<https://b.test/>)': ["https://a.test/", "https://b.test/"],
        "(https://a.test/x_(y))(https://b.test/) **https://a.test/x_(y)**": ["https://a.test/x_(y)", "https://b.test/"],
        "[mail](mailto:a@no.test) ftp://no.test/ https://.. [open](https://a.test/ and on": ["https://a.test/"],
    }
    searches = [
        Search(f"prose {letter}", Services(gateway=reply(searched(), message(text))).serve)
        for letter, text in zip("abcd", found_in, strict=True)
    ]
    seen = search_in_conversation(install, home(gateway(), env={MODEL_VARIABLE: GATEWAY_MODEL}), [searches])
    assert [[source["url"] for source in one.details["response"]["sources"]] for one in seen] == [*found_in.values()]


@pytest.mark.parametrize("version", ON_NPM.split())
def test_every_subset_fits_in_every_order_and_parses(version: str, registry_access: None, tmp_path: Path) -> None:
    published, catalog = release_tree(version), Catalog(None)
    patches = [patch for patch in catalog.manifest(version).patches if patch.id in PATCHES and not patch.upstream]
    assert len(patches) >= 2
    results = {"package.json": published["package.json"]}
    for subset in (subset for size in (1, 2, 3) for subset in itertools.combinations(patches, size)):
        stacks = []
        for order in itertools.permutations(subset):
            stacks.append(stack := Stack(PatchCache(catalog), published, version))
            for patch in order:
                placed = stack.add(patch)
                assert patch.in_tested_range and placed.changes and not placed.notes
        assert all(stack.tree.changes == stacks[0].tree.changes for stack in stacks)
        folder = "+".join(patch.id for patch in subset)
        results |= {f"{folder}/{path}": stacks[0].tree[path] for path in stacks[0].tree.changes}
    for path, file in results.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(file.data)
    check_syntax(Install(tmp_path), results)
