"""A set-up as the files of a throwaway home."""

import base64
import json
import sqlite3
from contextlib import closing
from functools import cache

import yaml

from patchkit.oracle.scenario import Setup

AGENT_FOLDER = ".omp/agent"
ACCOUNT_ID = "stand-in-account"
_CLAIMS = {"https://api.openai.com/auth": {"chatgpt_account_id": ACCOUNT_ID}}
OAUTH_TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps(_CLAIMS).encode()).decode().rstrip('=')}.stand-in"


def files_of(setup: Setup) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {"config.yml": _dump(setup.config)}
    if setup.models is not None:
        files["models.yml"] = setup.models if isinstance(setup.models, str) else _dump(setup.models)
    if setup.logged_in:
        files["agent.db"] = _login()
    return {f"{AGENT_FOLDER}/{name}": content for name, content in files.items()}


def _dump(content: object) -> str:
    # By way of JSON, so that an object used twice is no alias.
    return yaml.safe_dump(json.loads(json.dumps(content)), sort_keys=False, allow_unicode=True)


@cache
def _login() -> bytes:
    """Return a credential store in OMP's oldest schema, which each release migrates. That saves a run to create it."""
    year_2100 = 4_102_444_800_000
    login = {"access": OAUTH_TOKEN, "refresh": "stand-in-refresh", "expires": year_2100, "accountId": ACCOUNT_ID}
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as store:
        store.execute(
            "CREATE TABLE auth_credentials"
            " (id INTEGER PRIMARY KEY, provider, credential_type, data, disabled, created_at, updated_at)"
        )
        store.execute(
            "INSERT INTO auth_credentials VALUES (1, 'openai-codex', 'oauth', ?, 0, 0, 0)", [json.dumps(login)]
        )
        return store.serialize()
