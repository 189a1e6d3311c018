"""The reference's DashScope client, against the stand-in that the patch is held to."""

import json

import pytest

from patchkit.omp.wire import Request, Response
from patchkit.oracle.optin.reference import dashscope as client
from patchkit.oracle.optin.reference.settings import DEFAULTS
from patchkit.oracle.optin.services.dashscope import Script, dashscope
from patchkit.oracle.reference.releases import release_of

URL = "https://dashscope.aliyuncs.com/compatible-mode/v1/responses"
SOURCES = ["https://a.test/", "https://b.test/"]
SCRIPT = Script("Cloudy, then rain.", [*SOURCES, "javascript:void(0)", SOURCES[0]], search_info_in="top")


def send(protocol: str, script: Script, multimodal: bool = False) -> Response:
    asked = client.request(DEFAULTS | {"dashscope.protocol": protocol}, URL, "qwen-plus", "weather", multimodal)
    request = Request(asked.url, "POST", asked.headers, json.dumps(asked.body).encode())
    response = dashscope(URL, script, keyless=True)(request)
    assert response
    return response


def read(protocol: str, response: Response) -> client.Reply:
    assert response.status == 200
    settings = DEFAULTS | {"dashscope.protocol": protocol}
    return client.read_reply(settings, b"".join(response.chunks), release_of("19.9.4"))


@pytest.mark.parametrize(
    ("protocol", "script"),
    [
        *(("responses", SCRIPT._replace(form=form)) for form in ("stream", "body", "last-event", "citations")),
        *(("native", SCRIPT._replace(form=form)) for form in ("stream", "body")),
        *(("chat", SCRIPT._replace(search_info_in=place)) for place in ("top", "delta", "message")),
    ],
)
def test_a_reply_is_read_in_every_form(protocol: str, script: Script) -> None:
    assert read(protocol, send(protocol, script)) == (SCRIPT.answer, SOURCES, True, None)


@pytest.mark.parametrize("protocol", ["responses", "native", "chat"])
@pytest.mark.parametrize("ending", ["cut", "error", "page"])
def test_an_unfinished_reply_is_an_error_and_has_no_answer(protocol: str, ending: str) -> None:
    reply = read(protocol, send(protocol, SCRIPT._replace(ending=ending)))
    assert reply.error
    assert (reply.answer, reply.sources) == ("", ())


@pytest.mark.parametrize("protocol", ["responses", "native"])
def test_an_answer_from_memory_shows_no_search(protocol: str) -> None:
    assert read(protocol, send(protocol, SCRIPT._replace(found=[]))) == (SCRIPT.answer, [], False, None)


def test_a_multimodal_model_is_found_at_the_second_address() -> None:
    script, settings = SCRIPT._replace(multimodal=True), DEFAULTS | {"dashscope.protocol": "native"}
    first, second = send("native", script), send("native", script, multimodal=True)
    assert [client.is_multimodal(settings, b"".join(response.chunks)) for response in (first, second)] == [True, False]
    assert read("native", second) == (SCRIPT.answer, SOURCES, True, None)
