"""`cli-search-preference`. No gateway is configured, so `codex-byok` changes nothing here."""

from collections.abc import Iterator

from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenario import Scenario
from patchkit.oracle.scenarios.expect import routing
from patchkit.oracle.scenarios.replies import refusal
from patchkit.oracle.scenarios.services import LOGIN_PROVIDER, OFFICIAL_MODEL, Services, home


def scenarios(version: str) -> Iterator[Scenario]:
    release = release_of(version)
    codex = OFFICIAL_MODEL if release.search_is_a_role else "codex"
    exa_first = home(prefer="exa")
    # The preference must differ from the release's own order.
    preferring, failing = exa_first, Services(exa=refusal(500))
    if release.has_gateway_path:
        exa_first = home(LOGIN_PROVIDER, prefer="exa")
        preferring, failing = home(prefer="codex"), Services(official=refusal(500))
    yield routing("preferred", release, preferring, quick=True)
    yield routing("preferred-in-conversation", release, preferring, in_conversation=True)
    yield routing("preferred-and-failing", release, preferring, failing)
    yield routing("preferred-and-unavailable", release, home(prefer="codex", logged_in=False))
    yield routing("no-preference", release, home(prefer="auto"))
    yield routing("choice-beats-preference", release, exa_first, choice=codex)
    yield routing("failing-choice-is-final", release, exa_first, Services(official=refusal(500)), choice=codex)
    yield routing("unavailable-choice", release, home(logged_in=False), choice=codex)
