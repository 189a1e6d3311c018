# The patches that ship with patchkit. docs/search-patches.md describes the first three.
format: 1
verified: "18.2.3"
tested: ">=13.19.0,<=18.3.4"

patches:
  - id: codex-byok
    summary: Codex search can use your own Responses gateway from models.yml
    verify: [codex-byok]
    files:
      src/web/search/providers/codex-gateway.ts: ../patches/codex-byok/codex-gateway.ts
    variants:
      - omp: ">=13.19.0,<15.4.0"
        base: "13.19.0"
        diff: ../patches/codex-byok/13.19.0.diff
        anchors:
          src/config/model-registry.ts:
            before: ["function resolveApiKeyConfig(", "export const ModelsConfigFile"]
            after: ["static readonly chatConfig"]
          src/web/search/providers/codex.ts:
            before: ["async function callCodexSearch(", "await fetch(url, {"]
            after: &hooks-with-fetch
              - 'from "./codex-gateway"'
              - "fetch: GatewayFetch = globalThis.fetch"
              - "(await findGateway()) !== undefined"
              - "return searchGateway(gateway, params, callCodexSearch)"
      # Providers are handed an AuthStorage.
      - omp: ">=15.4.0,<15.10.12"
        base: "15.4.0"
        diff: ../patches/codex-byok/15.4.0.diff
        anchors:
          src/config/model-registry.ts:
            before: ["function resolveApiKeyConfig("]
            after: ["static readonly chatConfig"]
          src/web/search/providers/codex.ts:
            before: ["async function callCodexSearch(", "const response = await fetch"]
            after: *hooks-with-fetch
      # Keys and headers may be commands, and `callCodexSearch` takes a `fetch`.
      - omp: ">=15.10.12,<18.2.7"
        base: "15.10.12"
        diff: ../patches/codex-byok/15.10.12.diff
        anchors:
          src/config/model-registry.ts: &command-keys
            before: ["ModelsConfigFile.relocate("]
            after: ["static readonly chatConfig"]
          src/web/search/providers/codex.ts:
            before: &takes-a-fetch ["async function callCodexSearch(", "const fetchImpl = options.fetch ?? fetch;"]
            after:
              - 'from "./codex-gateway"'
              - "(await findGateway()) !== undefined"
              - "return searchGateway(gateway, params, callCodexSearch)"
      # Search is the model role `web`.
      - omp: ">=18.2.7"
        base: "18.2.9"
        diff: ../patches/codex-byok/18.2.9.diff
        files:
          src/web/search/providers/codex-gateway-chain.ts: ../patches/codex-byok/codex-gateway-chain.ts
        anchors:
          src/config/model-registry.ts: *command-keys
          src/web/search/index.ts:
            before: ['resolveRoleChain("web", settings, pool)', "getGroundedSearchProvider(candidate.model.webSearch)"]
            after: ['from "./providers/codex-gateway-chain"', "await withGateway(candidates,"]
          src/web/search/providers/codex.ts:
            before: *takes-a-fetch
            after:
              - 'from "./codex-gateway"'
              - "gatewayOf(model) !== undefined"
              - "return searchGateway(gateway, params, callCodexSearch)"

  - id: codex-layered-sources
    summary: Without citations, Codex search lists the answer's links, or else the pages that it opened
    verify: [codex-layered-sources]
    files:
      src/web/search/providers/codex-action-sources.ts: ../patches/codex-layered-sources/codex-action-sources.ts
    variants:
      - omp: ">=13.19.0,<14.0.5"
        base: "13.19.0"
        diff: ../patches/codex-layered-sources/13.19.0.diff
        files: &all-layers
          src/web/search/providers/codex-layers.ts: ../patches/codex-layered-sources/codex-layers.ts
        anchors: &all-layers-hooked
          src/web/search/providers/codex.ts:
            before: ['eventType === "response.output_item.done"', 'annotation.type === "url_citation"']
            after: ['from "./codex-layers"', "const items: OutputItem[]", "items.push(item)", "sources: layeredSources("]
      # The answer may be the streamed text.
      - omp: ">=14.0.5,<14.3.0"
        base: "14.1.1"
        diff: ../patches/codex-layered-sources/14.1.1.diff
        files: *all-layers
        anchors: *all-layers-hooked
      # OMP reads citations and links itself.
      - omp: ">=14.3.0"
        base: "14.9.9"
        diff: ../patches/codex-layered-sources/14.9.9.diff
        anchors:
          src/web/search/providers/codex.ts:
            before: ['eventType === "response.output_item.done"', "function addSource(", "of extractTextSources(answer)"]
            after: ['from "./codex-action-sources"', "const items: OutputItem[]", "items.push(item)", "of actionSources(items)"]

  - id: cli-search-preference
    summary: "`omp q` honours providers.webSearch"
    upstream: ">=16.2.6"
    verify: [cli-search-preference]
    files:
      src/cli/search-preference.ts: ../patches/cli-search-preference/search-preference.ts
    variants:
      - omp: ">=13.19.0,<16.2.6"
        base: "13.19.0"
        diff: ../patches/cli-search-preference/13.19.0.diff
        anchors:
          src/cli/web-search-cli.ts:
            before: ["await initTheme();", "await runSearchQuery("]
            after: ['from "./search-preference"', "await applySearchPreference();"]
