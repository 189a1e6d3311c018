"""Tells the three causes of a bad search apart."""

from collections.abc import Mapping
from typing import Any

from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.oracle.doctor.explain import explain_reply, require_small
from patchkit.oracle.doctor.findings import Cause, Censor
from patchkit.oracle.doctor.selection import Selection
from patchkit.oracle.doctor.user import read_user
from patchkit.oracle.reference.backend import secrets_in
from patchkit.oracle.reference.chain import default_order
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.reference.reply import read_reply

_PATCHES = ("codex-byok", "codex-layered-sources", "cli-search-preference")
_LIVE_STATES = ("applied", "upstream", "unlisted", "outdated", "modified")


def diagnose(
    version: str, states: Mapping[str, str], choice: str | None, saved_reply: bytes | None, live_query: str | None
) -> dict[str, Any]:
    """Return the documented JSON object. `states` are the patches', as `status` gives them."""
    release, user = release_of(version), read_user()
    if choice and not release.search_is_a_role and choice not in (known := ["auto", *default_order(release)]):
        raise PatchkitError(f"OMP {version} has no search provider `{choice}`; {did_you_mean(choice, known)}.")
    live = [patch for patch, state in states.items() if state in _LIVE_STATES]
    censor = Censor(user.env.get(secret) or secret for secret in secrets_in(user.models))
    selection = Selection(user, release, live, choice)

    if selection.uses_dashscope and (saved_reply is not None or live_query is not None):
        raise PatchkitError(
            "Your gateway is DashScope, whose requests and replies doctor does not model. Nothing was sent.",
            "`omp q` shows a real search there; `patchkit doctor` alone explains where it goes.",
        )
    reply = None
    if saved_reply is not None:
        reply = read_reply(require_small(saved_reply), release)
        if not reply.events and not reply.error:
            raise PatchkitError("The reply holds no server-sent events.", "Save the body of a streamed response.")
    elif live_query is not None:
        from patchkit.oracle.doctor.live import search_live

        if not selection.gateway:
            raise PatchkitError("No gateway in models.yml matches, so nothing was sent.", "`patchkit doctor` says why.")
        reply = search_live(selection.gateway, live_query, user.env, release, censor)
    explanation, causes = explain_reply(reply, release, live, censor) if reply else (None, [])
    causes += [
        Cause("not-selected", f"{patch} was edited by hand, so omp may not act as shown.", f"patchkit verify {patch}")
        for patch in _PATCHES
        if states.get(patch) == "modified"
    ]
    return {
        "version": version,
        "folder": str(user.folder),
        "patches": {patch: states.get(patch) for patch in _PATCHES},
        "selection": selection.describe(censor),
        "reply": explanation,
        "findings": [cause._asdict() for cause in [*selection.causes(), *causes]],
    }
