"""Kimi's search service, after its one public client, kimi-cli 1.52."""

from collections.abc import Mapping

from patchkit.omp.wire import Request, Response, Service, json_response
from patchkit.oracle.optin.services.strict import is_count, require, require_key, require_known, strictly


def kimi(pages: Mapping[str, str], delay: float = 0) -> Service:
    """`pages` holds each result's text by its address."""

    def reply(request: Request) -> Response:
        require_key(request, "kimi")
        body = request.json
        require_known(body, ("text_query", "limit", "enable_page_crawling", "timeout_seconds"))
        require(is_count(body.get("limit"), most=20), "limit must be from 1 to 20.")
        require(is_count(body.get("timeout_seconds")), "Invalid timeout_seconds.")
        crawl = body.get("enable_page_crawling")
        require(isinstance(crawl, bool), "Invalid enable_page_crawling.")
        results = [
            {"site_name": "", "title": "A page", "url": url, "snippet": "In short.", "content": text if crawl else ""}
            for url, text in pages.items()
        ]
        return json_response({"search_results": results[: body["limit"]]})._replace(delay=delay)

    return strictly("https://api.kimi.com/coding/v1/search", reply)
