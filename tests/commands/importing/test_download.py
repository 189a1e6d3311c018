"""Addresses, against a server of the test's own on loopback."""

import pytest

from patchkit.base.errors import PatchkitError
from patchkit.commands.importing import download as downloading
from patchkit.commands.importing.download import download, raw_address

HASH = "0123456789abcdef0123456789abcdef01234567"


@pytest.mark.parametrize(
    ("page", "raw"),
    [
        ("pull/12", "pull/12.diff"),
        ("pull/12/files?w=1#diff-0a", "pull/12.diff"),
        (f"pull/12/commits/{HASH}", f"commit/{HASH}.patch"),
        (f"commit/{HASH[:9]}/", f"commit/{HASH[:9]}.patch"),
        ("compare/v1.0.0...fix/a", "compare/v1.0.0...fix/a.diff"),
        ("blob/main/patches/a.patch", "raw/main/patches/a.patch"),
        ("pull/12.patch", "pull/12.patch"),
        ("compare/a...b.patch", "compare/a...b.patch"),
    ],
)
def test_a_page_of_github_stands_for_its_diff(page, raw):
    assert raw_address(f"https://github.com/owner/repo/{page}") == f"https://github.com/owner/repo/{raw}"


def test_a_redirect_is_followed_unless_it_leaves_https(web):
    web.pages["/here"] = b"content"
    web.pages["/moved"] = lambda request: request.answer(302, Location="/here")
    web.pages["/plain"] = lambda request: request.answer(302, Location=f"{web.url.replace('https', 'http')}/here")
    web.pages["/circle"] = lambda request: request.answer(302, Location="/circle")
    assert download(f"{web.url}/moved") == b"content"
    with pytest.raises(PatchkitError, match="not an https address"):
        download(f"{web.url}/plain")
    with pytest.raises(PatchkitError, match="status 302"):
        download(f"{web.url}/circle")
    with pytest.raises(PatchkitError, match="Only https"):
        download(f"{web.url.replace('https', 'http')}/here")


def test_an_unknown_certificate_is_refused(web, monkeypatch):
    web.pages["/here"] = b"content"
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(PatchkitError, match="certificate"):
        download(f"{web.url}/here")


def test_keys_in_an_address_are_not_shown(web):
    for address in (f"{web.url}/gone?token=hunter2hunter2", web.url.replace("//", "//me:hunter2hunter2@")):
        with pytest.raises(PatchkitError, match=r"status 404|login") as refusal:
            download(address)
        assert "hunter2" not in refusal.value.message


def drip(request):
    request.answer(200)
    while not request.server.closing.wait(0.01):
        request.wfile.write(b"x")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (lambda request: request.answer(200, Content_Length=1 << 40), "over the limit"),
        (lambda request: request.answer(200, bytes(3 << 20)), "over the limit of 1 MiB"),
        (lambda request: request.answer(200, b"half", Content_Length=8), "broke off"),
        (lambda request: request.server.closing.wait(), "no answer"),
        (drip, "takes over"),
    ],
)
def test_limits(web, monkeypatch, page, cause):
    monkeypatch.setattr(downloading, "MAX_DIFF_BYTES", 1 << 20)
    if page is drip or cause == "no answer":
        monkeypatch.setattr(downloading, "TOTAL_SECONDS" if page is drip else "SILENCE_SECONDS", 0.2)
    web.pages["/page"] = page
    with pytest.raises(PatchkitError, match=cause):
        download(f"{web.url}/page")
