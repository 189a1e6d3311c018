"""Keys are taken out of text, and nothing else is."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from patchkit.base.redact import redact, redact_address, redact_known, secrets_in_address

COMMIT = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("GET https://me:hunter2@mirror.example/x failed", "GET https://[secret]@mirror.example/x failed"),
        ("https://me:p@ss@mirror.example/", "https://[secret]@mirror.example/"),
        ("https://me:pa/ss@mirror.example/", "https://[secret]@mirror.example/"),
        ("socks5://only-a-token@127.0.0.1:1080", "socks5://[secret]@127.0.0.1:1080"),
        (r"https:\/\/me:hunter2@mirror.example\/x", r"https:\/\/[secret]@mirror.example\/x"),
        ("Bad address me:hunter2@gateway.example/v1.", "Bad address [secret]@gateway.example/v1."),
        ("'me:hunter2@10.0.0.1:8080'", "'[secret]@10.0.0.1:8080'"),
        ("//me:hunter2@localhost", "//[secret]@localhost"),
        ("Cannot POST /v1?api_key=hunter2&page=2", "Cannot POST /v1?api_key=[secret]&page=2"),
        (r'"\/v1?token=ab\/cd"', r'"\/v1?token=[secret]"'),
        ("https://gateway.example/v1?k=a8Bc3dE9fG1hI2jK3l", "https://gateway.example/v1?k=[secret]"),
        ("(https://gateway.example/a8Bc3dE9fG1hI2jK3l).", "(https://gateway.example/[secret])."),
        (r"https:\/\/g.example\/a8Bc3dE9fG1hI2jK3l\/v1", r"https:\/\/g.example\/[secret]\/v1"),
        ("https://m.example/01234567-89ab-cdef-0123-456789abcdef/bun", "https://m.example/[secret]/bun"),
        (
            "404 - GET http://m.example:4873/any/word/@oh-my-pi%2fpi-ai - Not found",
            "404 - GET http://m.example:4873/[secret]/@oh-my-pi%2fpi-ai - Not found",
        ),
        ("//mirror.example/:_authToken=hunter2", "//mirror.example/:_authToken=[secret]"),
        ("{'authorization': 'Bearer abc.def-123'}", "{'authorization': 'Bearer [secret]'}"),
        ("No such key: sk-proj-abcdefghijklmnopqrst.", "No such key: [secret]."),
    ],
)
def test_a_key_is_told_by_its_place(text, shown):
    assert redact(text) == shown
    assert redact(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Cannot fetch @oh-my-pi/pi-ai@18.2.3, nor npm:pi-ai@latest, nor wanted:pi-ai@18.2.0-rc.1.",
        "error:@oh-my-pi/pi-ai@18.2.3",
        "https://research.example/search/x?q=research and https://search.example",
        "src/web/search/index.ts:12:3: web_search, codex-search and search.ts",
        f"/home/me/.cache/patchkit/{COMMIT}/node_modules/@oh-my-pi/pi-ai",
        r"C:\Users\me\node_modules\@oh-my-pi\pi-ai and C:/Users/me@work/x",
        "file:///home/me/node_modules/@oh-my-pi/pi-ai/src/index.ts",
        "https://github.com/can1357/oh-my-pi/pull/1234.diff?w=1",
        f"https://github.com/can1357/oh-my-pi/pull/1234/commits/{COMMIT}.patch",
        "http://localhost:4873/@oh-my-pi/pi-ai/-/pi-ai-18.2.3.tgz, https://mirror.example:8443/pi-ai@18.2.3",
        "git@github.com:me/patches.git, From: Me <me@example.org>, mailto:me@example.org",
        "@@ -1,2 +1,3 @@ Basic settings; Bearer authentication",
    ],
)
def test_innocent_text_stays(text):
    assert redact(text, ["search", "", "1"]) == text


def test_a_short_value_is_hidden_where_it_stands_alone():
    assert redact('No team "blue" at blueprint.example.', ["blue"]) == 'No team "[secret]" at blueprint.example.'


def test_a_header_is_hidden_without_its_scheme_too():
    assert redact("Token abcd-efgh, or abcd-efgh", ["Token abcd-efgh\n"]) == "[secret], or [secret]"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text('aZ09/+=&%\\" é-', min_size=1, max_size=12).map("k3y-{}-end".format))
def test_a_known_key_is_hidden_in_every_spelling(key):
    in_json = json.dumps(key)[1:-1]
    spellings = [key, quote(key), quote_plus(key), in_json, in_json.replace("/", r"\/"), html.escape(key, quote=False)]
    for spelling in spellings:
        assert redact(f"x{spelling}y", [key]) == "x[secret]y"


def test_a_public_address_keeps_its_id():
    page = "https://docs.example/d/a8Bc3dE9fG1hI2jK3l?key=color&k="
    assert redact_known(page + "my-own-key", ["my-own-key"]) == page + "[secret]"


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://g.example/my-own-key/v1/responses", "https://g.example/[secret]/v1/responses"),
        ("https://g.example/api/v3?k=my-own-key&my-own-key", "https://g.example/api/v3?k=[secret]&[secret]"),
        ("https://g.example/v1?k=my%2Down-key", "https://g.example/v1?k=[secret]"),
        ("me:my-own-key@g.example/v1", "[secret]@g.example/v1"),
        ("http://me:my-own-key@[unclosed/backend-api", "http://[secret]@[unclosed/backend-api"),
    ],
)
def test_a_configured_address_gives_its_keys_away_nowhere(address, shown):
    assert redact_address(address) == shown
    assert redact('{"got": "my-own-key"}', secrets_in_address(address)) == '{"got": "[secret]"}'
