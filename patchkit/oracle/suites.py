"""The names of the suites, and which files bear on them. Fast commands read this, so it imports nothing heavy."""

from patchkit.base.tree import MAIN, split_path

# Suite name -> the module under patchkit.oracle whose `scenarios(version)` yields its `Scenario`s.
SUITES = {
    "codex-byok": "scenarios.byok",
    "codex-layered-sources": "scenarios.sources",
    "cli-search-preference": "scenarios.preference",
    "search-guardrails": "optin.guardrails",
    "search-provider-options": "optin.provider_options",
    "dashscope-search": "optin.dashscope",
}

# Only what is listed here is known to be of no concern, so that a file which a new release brings counts.
_OTHER_PACKAGES = ("pi-tui", "omp-stats", "pi-mnemopi", "hashline", "snapcompact")
_DOCS = ("README", "CHANGELOG", "LICENSE", "THIRD-PARTY", "docs/", "examples/", "scripts/", "dist/types/", "dist/docs-")
_HELP = "cli/command-help.ts cli/help-extra.ts cli/completion-gen.ts commands/launch-help.ts"
_SCREEN = (
    "ui/ tui/ modes/components/ modes/controllers/ modes/theme/ modes/setup-wizard/ modes/interactive-mode.ts"
    " startup-splash.ts autocomplete/ slash-commands/"
)
_OTHER_FEATURES = "commit/ dap/ debug/ edit/ export/ lsp/ ssh/ stats/ stt/ tts/ web/scrapers/ prompts/tools/"
_OTHER_TOOLS = (
    "ask. ast- bash browser calculator. checkpoint. computer debug. eval find. gh. gh- gl. gl- glob. grep. media"
    " memory- notebook. puppeteer/ python. read. read- ssh. todo write. write-"
)
_UNRELATED_SOURCES = (
    *(f"src/{start}" for start in f"{_HELP} {_SCREEN} {_OTHER_FEATURES}".split()),
    *(f"src/tools/{start}" for start in _OTHER_TOOLS.split()),
)
# The scenarios run `omp -p`, which is `launch`, and `omp q`.
_LAUNCH = "src/commands/launch.ts"


def affects_search(path: str) -> bool:
    """Whether a change to this tree path could alter a scenario's result, short of keeping OMP from starting."""
    package, inner = split_path(path)
    if package in _OTHER_PACKAGES or inner.startswith(_DOCS):
        return False
    if package != MAIN or "search" in inner or inner == _LAUNCH:
        return True
    is_other_command = inner.startswith("src/commands/") or (inner.startswith("src/cli/") and "-cli.ts" in inner)
    return not (is_other_command or inner.startswith(_UNRELATED_SOURCES))
