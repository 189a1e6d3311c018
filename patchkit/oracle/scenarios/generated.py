"""Generated scenarios. Each depends on the seed and its own name alone, so that one can be run again by itself."""

from collections.abc import Callable, Collection, Iterator
from math import ceil
from random import Random
from typing import Any

from patchkit.omp.wire import Response
from patchkit.oracle.reference.backend import MODEL_VARIABLE, RESPONSES_APIS
from patchkit.oracle.reference.releases import Release, release_of
from patchkit.oracle.scenario import Scenario
from patchkit.oracle.scenarios import replies
from patchkit.oracle.scenarios.expect import reading, routing
from patchkit.oracle.scenarios.services import Services, gateway, gateway_user, home, login_user

# A config costs a process, where a reply costs a few milliseconds.
_REPLIES_PER_FORM = 4
_REPLIES_PER_CONFIG = 50
_REPLIES_PER_PREFERENCE = 200

_HOSTS = ["a.example", "docs.b.example", "C.example", "d.example:8443", "例子.example"]
_PATHS = ["", "/", "/page", "/a_(b)", "/a_(b_(c))/d", "/搜索", "/x?q=1&r=2", "/x#part", "/x?utm_source=openai", "/%20x"]
_PROSE = [
    "See",
    "also",
    "参见",
    "(aside)",
    "[note]",
    "1)",
    "\n",
    "\n\n- ",
    "ftp://f.example/x",
    "[a](#b)",
    "🙂",
    "http",
]
_AROUND = ["{}", "{}.", "{},", "({})", "({}).", '"{}"', "<{}>", "（{}）", "见{}。", "{}，另外", "“{}”", "{}?!"]
_IDS = ["gpt-5.5", "gpt-5.5:high", "gpt-5.4(xhigh)", "vendor/big", "vendor/big:free", "one"]
_ENDINGS = [
    "",
    "/",
    "/v1",
    "/v1/",
    "/v1/responses",
    "/responses//",
    "/openai",
    "/api/v3",
    "/backend-api/codex",
    ":8443/api/v1",
]


def generate(suites: Collection[str], version: str, count: int, seed: int) -> Iterator[tuple[str, Scenario]]:
    """Yield `count` replies and a share of configs, for those of `suites` that have any, each with its suite."""
    release = release_of(version)
    makers: list[tuple[str, str, int, Callable[[str, Release, Random], Scenario]]] = [
        ("codex-layered-sources", "reply", count, _reply),
        ("codex-byok", "form", ceil(count / _REPLIES_PER_FORM), _form),
        ("codex-byok", "config", ceil(count / _REPLIES_PER_CONFIG), _config),
        ("cli-search-preference", "preference", ceil(count / _REPLIES_PER_PREFERENCE), _preference),
    ]
    for suite, kind, number, make in makers:
        for name in (f"{kind}-{index + 1}" for index in range(number if suite in suites else 0)):
            yield suite, make(name, release, Random(f"{seed} {name}"))


def _reply(name: str, release: Release, random: Random) -> Scenario:
    # Drawn from a few, so that there are repeats.
    pool = [f"{random.choice(['https', 'http'])}://{random.choice(_HOSTS)}{random.choice(_PATHS)}" for _ in range(5)]

    def some(chance: float) -> list[str]:
        return random.choices(pool, k=random.randint(1, 4)) if random.random() < chance else []

    def text() -> str:
        addresses = [random.choice([url, f"[{random.choice(['a page', '来源', url])}]({url})"]) for url in some(0.4)]
        words = [random.choice(_AROUND).format(address) for address in addresses]
        words += random.choices(_PROSE, k=random.randint(0, 4))
        return " ".join(random.sample(words, len(words)))

    items = [replies.message(text(), *some(0.2)) for _ in range(random.choice([0, 1, 1, 1, 1, 2]))]
    items += [replies.searched(*some(0.3)) for _ in range(random.randint(0, 2))]
    items += [random.choice([replies.opened, replies.looked_in])(url) for url in some(0.7)]
    rare = [replies.reasoning(text()), replies.delta(text()), replies.ERROR_EVENT, replies.FAILED_EVENT]
    items += [item for item in rare if random.random() < 0.04]
    random.shuffle(items)
    response, limit = _framed(replies.stream(*items), random), random.choice([None, None, 1, 2, 3])
    # What a gateway's events come to is for `codex-byok` to say.
    if random.random() < 0.5 or any(map(replies.is_event, items)):
        return reading(name, release, login_user(release), Services(None, response), limit=limit)
    from_gateway = replies.one_body(*items) if release.has_gateway_path else response
    return reading(name, release, gateway_user(release), Services(from_gateway, response), limit=limit)


def _form(name: str, release: Release, random: Random) -> Scenario:
    """One answer with citations, in a form that some gateway sends, and perhaps cut short."""
    addresses = [f"https://{host}.example/" for host in random.sample("abcde", random.randint(1, 3))]
    call, cited, uncited = replies.searched(), replies.message("Said.", *addresses), replies.message("Said.")
    in_events = [*map(replies.annotation, addresses), random.choice([uncited, cited, replies.delta("Said.")])]
    streamed = random.choice([[], [call], [call, cited], [call, uncited], [call, *in_events]])
    listed = random.choice([[], [cited], [call, cited]])
    [data] = random.choice([replies.one_body(call, cited), *[replies.ending_with(listed, *streamed)] * 4]).chunks
    if random.random() < 0.2:
        data = data[: random.randrange(1, len(data))]
    response = Response([data]) if data.startswith(b"{") else _framed(data, random)
    return reading(name, release, gateway_user(release), Services(response))


def _framed(stream: bytes, random: Random) -> Response:
    habits = [(b"\ndata: ", b"\ndata:"), (b"\n\n", b"\n\n: ping\n\n"), (b"\n", b"\r\n")]
    stream += random.choice([b"", b"data: [DONE]\n\n"])
    for old, new in habits:
        if random.random() < 0.3:
            stream = stream.replace(old, new)
    return replies.cut(stream, random.choices(range(len(stream)), k=random.randint(0, 4)))


def _config(name: str, release: Release, random: Random) -> Scenario:
    apis = [*RESPONSES_APIS, "openai-responses", "openai-completions"]
    providers, names = [], ["elsewhere/none"]
    for provider in random.sample(["alpha", "beta", "gamma"], random.randint(1, 3)):
        models = []
        for model_id in random.sample(_IDS, random.randint(1, 3)):
            own = {"api": random.choice(apis), "baseUrl": f"https://own-{provider}.example{random.choice(_ENDINGS)}"}
            models.append({"id": model_id, **{field: value for field, value in own.items() if random.random() < 0.2}})
            names += [model_id, f"{provider}/{model_id}"]
        fields = {"api": random.choice(apis), "baseUrl": f"https://{provider}.example{random.choice(_ENDINGS)}"}
        extra: dict[str, Any] = random.choice(
            [{}, {}, {"headers": {"X-Team": f"secret-team-{provider}"}}, {"apiKey": None, "auth": "none"}]
        )
        providers.append(gateway(provider, *models, **fields, **extra))

    def wanted(chance: float) -> str:
        endings = ["", "", ":high", ":low", ":fast", f", {random.choice(names)}"]
        return random.choice(names) + random.choice(endings) if random.random() < chance else ""

    # With a gateway path, the wanted model serves only in the place of a missing login.
    prefer, logged_in = ("codex", 0.2) if release.has_gateway_path else (None, 0.7)
    env = {MODEL_VARIABLE: wanted(0.3)}
    setup = home(*providers, default=wanted(0.7), prefer=prefer, logged_in=random.random() < logged_in, env=env)
    return routing(name, release, setup, _sometimes_failing(random, "gateway"))


def _preference(name: str, release: Release, random: Random) -> Scenario:
    setup = home(prefer=random.choice(["exa", "exa", "codex", "auto", "brave"]), logged_in=random.random() < 0.8)
    return routing(name, release, setup, _sometimes_failing(random, "exa" if setup.logged_in else "official"))


def _sometimes_failing(random: Random, service: str) -> Services:
    failing: dict[str, Any] = {service: replies.refusal(random.choice([401, 429, 500]))}
    return Services(**failing) if random.random() < 0.3 else Services()
