"""The names of the suites. Manifest validation reads this, so it imports nothing."""

# Suite name -> the module under patchkit.oracle whose `scenarios(version)` yields its `Scenario`s.
SUITES = {
    "codex-byok": "scenarios.byok",
    "codex-layered-sources": "scenarios.sources",
    "cli-search-preference": "scenarios.preference",
    "search-guardrails": "optin.guardrails",
    "search-provider-options": "optin.provider_options",
    "dashscope-search": "optin.dashscope",
}
