"""Typing `omp` as a user would, on a real release, and seeing where it searches."""

import os
import subprocess

from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import confine
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.home import files_of
from patchkit.oracle.scenario import Setup
from patchkit.oracle.scenarios.services import WITH_GATEWAY, Services, is_gateway
from tests.support.releases import npm_settings

FOR_PACKAGE_MANAGERS = ("PATH", "BUN_INSTALL", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY")


def type_omp(
    install: Install, *arguments: str, newest: str = "", setup: Setup = WITH_GATEWAY
) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """Run the first `omp` on PATH, confined. Return how it went, and where it sent requests."""
    addresses = []

    def serve(request: Request) -> Response | None:
        addresses.append(request.url)
        return json_response({"version": newest}) if request.url.endswith("/latest") else Services().serve(request)

    with stand_in(serve) as address, confine(install, stand_in=address, files=files_of(setup)) as confined:
        passed = {name: os.environ[name] for name in FOR_PACKAGE_MANAGERS if name in os.environ}
        environment = confined.environment | npm_settings(confined.home) | passed
        return confined._replace(command=["omp"], environment=environment).run(arguments, timeout=400), addresses


def searches_through_gateway(install: Install) -> bool:
    done, addresses = type_omp(install, "q", "--provider", "codex", "a query")
    assert done.returncode == 0, done
    return any(map(is_gateway, addresses)) and "From the gateway." in done.stdout
