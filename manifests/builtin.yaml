# The patches that ship with patchkit. docs/search-patches.md describes the first three.
format: 1
verified: "19.9.4"
# Nothing from 18.4 to 19.9.0 was tried, so there a variant is ported from its base.
tested: >-
  >=13.19.0,<=19.9.4,!=18.4.*,!=18.5.*,!=18.6.*,!=18.7.*,!=18.8.*,!=18.9.*,
  !=19.0.*,!=19.1.*,!=19.2.*,!=19.3.*,!=19.4.*,!=19.5.*,!=19.6.*,!=19.7.*,!=19.8.*,!=19.9.0

patches:
  - id: codex-byok
    summary: Codex search can use your own Responses gateway from models.yml
    verify: [codex-byok]
    files:
      src/web/search/providers/codex-gateway.ts: ../patches/codex-byok/codex-gateway.ts
      src/web/search/providers/codex-gateway-models.ts: ../patches/codex-byok/codex-gateway-models.ts
      src/web/search/providers/codex-gateway-reply.ts: ../patches/codex-byok/codex-gateway-reply.ts
    variants:
      - omp: ">=13.19.0,<15.4.0"
        base: "13.19.0"
        diff: ../patches/codex-byok/13.19.0.diff
        files: &as-codex
          src/web/search/providers/codex-gateway-provider.ts: ../patches/codex-byok/codex-gateway-provider.ts
        anchors:
          src/config/model-registry.ts:
            before: ["function resolveApiKeyConfig(", "export const ModelsConfigFile"]
            after: ["static readonly chatConfig"]
          src/web/search/providers/codex.ts:
            before: ["async function callCodexSearch(", "await fetch(url, {"]
            after: &hooks-with-fetch
              - 'from "./codex-gateway-provider"'
              - "fetch: GatewayFetch = globalThis.fetch"
              - "(await findGateway()) !== undefined"
              - "return searchAsCodex(gateway, params, callCodexSearch)"
      # Providers are handed an AuthStorage.
      - omp: ">=15.4.0,<15.10.12"
        base: "15.4.0"
        diff: ../patches/codex-byok/15.4.0.diff
        files: *as-codex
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
        files: *as-codex
        anchors:
          src/config/model-registry.ts: &command-keys
            before: ["ModelsConfigFile.relocate("]
            after: ["static readonly chatConfig"]
          src/web/search/providers/codex.ts:
            before: &takes-a-fetch ["async function callCodexSearch(", "const fetchImpl = options.fetch ?? fetch;"]
            after:
              - 'from "./codex-gateway-provider"'
              - "(await findGateway()) !== undefined"
              - "return searchAsCodex(gateway, params, callCodexSearch)"
      # Search is the model role `web`.
      - omp: ">=18.2.7,<19.0.0"
        base: "18.2.9"
        diff: ../patches/codex-byok/18.2.9.diff
        files:
          src/web/search/providers/codex-gateway-chain.ts: ../patches/codex-byok/codex-gateway-chain.ts
          src/web/search/providers/codex-gateway-provider.ts: ../patches/codex-byok/codex-gateway-provider.ts
        anchors:
          src/config/model-registry.ts: *command-keys
          src/web/search/index.ts:
            before: ['resolveRoleChain("web", settings, pool)', "getGroundedSearchProvider(candidate.model.webSearch)"]
            after: ['from "./providers/codex-gateway-chain"', "await withGateway(candidates,"]
          src/web/search/providers/codex.ts:
            before: *takes-a-fetch
            after:
              - 'from "./codex-gateway-provider"'
              - "gatewayInChain(model) !== undefined"
              - "return searchAsCodex(gateway, params, callCodexSearch)"
      # OMP has a gateway path of its own, for some ids and for replies that are one JSON body.
      - omp: ">=19.0.0"
        base: "19.9.4"
        diff: ../patches/codex-byok/19.9.4.diff
        files:
          src/web/search/providers/codex-gateway-openai.ts: ../patches/codex-byok/codex-gateway-openai.ts
          src/web/search/providers/codex-gateway-role.ts: ../patches/codex-byok/codex-gateway-role.ts
        anchors:
          src/config/model-resolver.ts:
            after: ["codex-gateway-role", "gatewayForLogin(role,"]
          src/config/model-roles.ts:
            after: ["codex-gateway-role", "admitGateways(role,"]
          src/web/search/index.ts:
            after: ["codex-gateway-role", "await prepareGateways("]
          src/web/search/providers/openai.ts:
            before: ["params.fetch"]
            after: ["codex-gateway-openai", "isGateway(model)", "searchAsOpenAI(params,"]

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
      - omp: ">=14.3.0,<19.0.0"
        base: "14.9.9"
        diff: ../patches/codex-layered-sources/14.9.9.diff
        anchors:
          src/web/search/providers/codex.ts: &last-layer-hooked
            before: ['eventType === "response.output_item.done"', "function addSource(", "of extractTextSources(answer)"]
            after: ['from "./codex-action-sources"', "const items: OutputItem[]", "items.push(item)", "of actionSources(items)"]
      # A gateway has a path of its own, which reads no links.
      - omp: ">=19.0.0"
        base: "19.9.4"
        diff: ../patches/codex-layered-sources/19.9.4.diff
        files: *all-layers
        anchors:
          src/web/search/providers/codex.ts: *last-layer-hooked
          src/web/search/providers/openai.ts:
            after: ['from "./codex-layers"', "of layeredSources("]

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

  # The opt-in patches (docs/opt-in-patches.md). Each installs its own copy of patches/shared/, so that none needs
  # another. They have no variant for 15.0.2 to 17.2.4.
  - id: search-guardrails
    summary: A search budget, allowed and blocked domains, a size cap and an untrusted-content notice
    enabled: false
    verify: [search-guardrails]
    files:
      src/web/search/guardrails/budget.ts: ../patches/search-guardrails/budget.ts
      src/web/search/guardrails/domain-rules.ts: ../patches/search-guardrails/domain-rules.ts
      src/web/search/guardrails/index.ts: ../patches/search-guardrails/index.ts
      src/web/search/guardrails/notice.ts: ../patches/search-guardrails/notice.ts
      src/web/search/guardrails/settings.ts: ../patches/search-guardrails/settings.ts
      src/web/search/guardrails/tool-call.ts: ../patches/search-guardrails/tool-call.ts
      src/web/search/guardrails/checked-settings.ts: ../patches/shared/checked-settings.ts
      src/web/search/guardrails/domains.ts: ../patches/shared/domains.ts
      src/web/search/guardrails/stored-settings.ts: ../patches/shared/stored-settings.ts
    variants:
      # OMP has no approvals of its own.
      - omp: ">=13.19.0,<14.0.0"
        base: "13.19.0"
        diff: ../patches/search-guardrails/13.19.0.diff
        files: &own-approval
          src/web/search/guardrails/approval.ts: ../patches/search-guardrails/approval.ts
        anchors: &guardrails-with-approval
          src/config/settings-schema.ts:
            after: ["guardrails/settings", "...APPROVAL_SETTINGS,", "...GUARDRAIL_SETTINGS,"]
          src/tools/output-meta.ts: &tool-call-wrapped
            after: ["guardrails/tool-call", "guardToolCall(wrappedExecute)"]
          src/web/search/index.ts: &guarded-search
            before: ["function formatForLLM("]
            after:
              - 'from "./guardrails"'
              - "blocked_domains:"
              - "withGuardrails(executeSearch, formatForLLM"
              - "describeGuardrails(publishedDescription)"
              - "executeSearch = guardedSearch({ sessionId:"
              - "executeSearch = guardedSearch({ context:"
      - omp: ">=14.0.0,<14.9.7"
        base: "14.1.1"
        diff: ../patches/search-guardrails/14.1.1.diff
        files: *own-approval
        anchors: *guardrails-with-approval
      - omp: ">=14.9.7,<15.0.2"
        base: "14.9.9"
        diff: ../patches/search-guardrails/14.9.9.diff
        files: *own-approval
        anchors: *guardrails-with-approval
      - omp: ">=17.2.5,<18.3.1"
        base: "17.3.5"
        diff: ../patches/search-guardrails/17.3.5.diff
        anchors:
          src/config/settings-schema.ts:
            before: ['"tools.approval": {']
            after: ["guardrails/settings", "...GUARDRAIL_SETTINGS,"]
          src/tools/output-meta.ts: *tool-call-wrapped
          src/web/search/index.ts: *guarded-search
      # Settings are declared in a registry.
      - omp: ">=18.3.1,<19"
        base: "18.3.4"
        diff: ../patches/search-guardrails/18.3.4.diff
        files: &guardrails-registry
          src/web/search/guardrails/stored-settings.ts: ../patches/shared/stored-settings.registry.ts
        anchors: &guardrails-registered
          src/web/settings.ts:
            after: ["guardrails/settings", "Object.entries(GUARDRAIL_SETTINGS)"]
          src/tools/output-meta.ts: *tool-call-wrapped
          src/web/search/index.ts:
            before: ["function formatForLLM("]
            after:
              - 'from "./guardrails"'
              - "blocked_domains:"
              - "withGuardrails(executeSearch, formatForLLM"
              - "describeGuardrails(publishedDescription)"
              - "if (!isGuarded(params)) return guardedSearch(options)"
      - omp: ">=19"
        base: "19.9.4"
        diff: ../patches/search-guardrails/19.9.4.diff
        files: *guardrails-registry
        anchors: *guardrails-registered

  - id: search-provider-options
    summary: Settings for Anthropic, Exa and Kimi search
    enabled: false
    verify: [search-provider-options]
    files:
      src/web/search/provider-options/anthropic.ts: ../patches/search-provider-options/anthropic.ts
      src/web/search/provider-options/exa.ts: ../patches/search-provider-options/exa.ts
      src/web/search/provider-options/index.ts: ../patches/search-provider-options/index.ts
      src/web/search/provider-options/kimi.ts: ../patches/search-provider-options/kimi.ts
      src/web/search/provider-options/settings.ts: ../patches/search-provider-options/settings.ts
      src/web/search/provider-options/checked-settings.ts: ../patches/shared/checked-settings.ts
      src/web/search/provider-options/domains.ts: ../patches/shared/domains.ts
      src/web/search/provider-options/stored-settings.ts: ../patches/shared/stored-settings.ts
    variants:
      # The providers have no timeouts of their own.
      - omp: ">=13.19.0,<15.0.2"
        base: "13.19.0"
        diff: ../patches/search-provider-options/13.19.0.diff
        anchors:
          src/config/settings-schema.ts: &options-declared
            after: ["provider-options/settings", "...PROVIDER_OPTION_SETTINGS,"]
          src/web/search/index.ts: &options-read
            after: ['from "./provider-options"', "withProviderOptions(executeProviderChain"]
          src/web/search/providers/anthropic.ts: &anthropic-options
            before: ['"web_search_20250305"']
            after: ["provider-options/anthropic", "withAnthropicOptions(body)", "Array.isArray(block.content)"]
          src/web/search/providers/exa.ts: &exa-options
            after: ["provider-options/exa", "withExaOptions(body)", "withExaMcpOptions(", "exaTimeoutMs()", "exaContext("]
          src/web/search/providers/kimi.ts: &kimi-options
            before: ["enable_page_crawling:"]
            after: ["provider-options/kimi", "kimiHeaders()", "kimiBody()", "kimiTimeoutMs(", "kimiLimit()", "kimiPages("]
      - omp: ">=17.2.5,<18.3.1"
        base: "17.3.5"
        diff: ../patches/search-provider-options/17.3.5.diff
        anchors:
          src/config/settings-schema.ts: *options-declared
          src/web/search/index.ts: *options-read
          src/web/search/providers/anthropic.ts: *anthropic-options
          src/web/search/providers/exa.ts: *exa-options
          src/web/search/providers/kimi.ts: *kimi-options
      # Settings are declared in a registry.
      - omp: ">=18.3.1,<19"
        base: "18.3.4"
        diff: ../patches/search-provider-options/18.3.4.diff
        files: &options-registry
          src/web/search/provider-options/stored-settings.ts: ../patches/shared/stored-settings.registry.ts
        anchors:
          src/web/settings.ts: &options-registered
            after: ["provider-options/settings", "Object.entries(PROVIDER_OPTION_SETTINGS)"]
          src/web/search/index.ts: *options-read
          src/web/search/providers/anthropic.ts: *anthropic-options
          src/web/search/providers/exa.ts: *exa-options
          src/web/search/providers/kimi.ts: *kimi-options
      # A search has its session's settings, and OMP itself survives one failed search in Anthropic's reply.
      - omp: ">=19"
        base: "19.9.4"
        diff: ../patches/search-provider-options/19.9.4.diff
        files: *options-registry
        anchors:
          src/web/settings.ts: *options-registered
          src/web/search/index.ts: *options-read
          src/web/search/providers/anthropic.ts:
            before: ['"web_search_20250305"']
            after: ["provider-options/anthropic", "withAnthropicOptions(body)"]
          src/web/search/providers/exa.ts: *exa-options
          src/web/search/providers/kimi.ts: *kimi-options

  - id: dashscope-search
    summary: Search through Alibaba's DashScope, with its strategy, freshness, citation and site options
    enabled: false
    requires: [codex-byok]
    verify: [dashscope-search]
    files:
      src/web/search/dashscope/index.ts: ../patches/dashscope-search/index.ts
      src/web/search/dashscope/options.ts: ../patches/dashscope-search/options.ts
      src/web/search/dashscope/replies.ts: ../patches/dashscope-search/replies.ts
      src/web/search/dashscope/requests.ts: ../patches/dashscope-search/requests.ts
      src/web/search/dashscope/settings.ts: ../patches/dashscope-search/settings.ts
      src/web/search/dashscope/checked-settings.ts: ../patches/shared/checked-settings.ts
      src/web/search/dashscope/domains.ts: ../patches/shared/domains.ts
      src/web/search/dashscope/stored-settings.ts: ../patches/shared/stored-settings.ts
    variants:
      - omp: ">=13.19.0,<15.0.2"
        base: "13.19.0"
        diff: ../patches/dashscope-search/13.19.0.diff
        anchors: &dashscope-hooked
          src/config/settings-schema.ts:
            after: ["dashscope/settings", "...DASHSCOPE_SETTINGS,"]
          src/web/search/index.ts: &dashscope-checked
            after: ['from "./dashscope/options"', "await refuseBadDashScopeSettings("]
          src/web/search/providers/codex-gateway.ts: &dashscope-asked
            after: ['from "../dashscope"', "await searchDashScope(connection, params)"]
      - omp: ">=17.2.5,<18.3.1"
        base: "17.3.5"
        diff: ../patches/dashscope-search/17.3.5.diff
        anchors: *dashscope-hooked
      # Settings are declared in a registry.
      - omp: ">=18.3.1,<19"
        base: "18.3.4"
        diff: ../patches/dashscope-search/18.3.4.diff
        files: &dashscope-registry
          src/web/search/dashscope/stored-settings.ts: ../patches/shared/stored-settings.registry.ts
        anchors: &dashscope-registered
          src/web/settings.ts:
            after: ["dashscope/settings", "Object.entries(DASHSCOPE_SETTINGS)"]
          src/web/search/index.ts: *dashscope-checked
          src/web/search/providers/codex-gateway.ts: *dashscope-asked
      - omp: ">=19"
        base: "19.9.4"
        diff: ../patches/dashscope-search/19.9.4.diff
        files: *dashscope-registry
        anchors: *dashscope-registered
