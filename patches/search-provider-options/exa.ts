/** Options of Exa's search API, and of its MCP server, which OMP uses when there is no key. */
import { SearchProviderError } from "../types";
import { options } from "./index";

const PLAIN_TOOL = "web_search_exa";
/** The plain tool takes only a query and a count, and drops any other argument without a word. */
const ADVANCED_TOOL = "web_search_advanced_exa";
/** The advanced tool returns whole pages unless told otherwise, and OMP keeps only a snippet of each. */
const SNIPPET_CHARACTERS = 500;

function exaOptions() {
	const settings = options();
	return {
		type: settings["exa.searchType"] === "default" ? undefined : settings["exa.searchType"],
		livecrawl: settings["exa.livecrawl"] === "default" ? undefined : settings["exa.livecrawl"],
		maxCharacters: settings["exa.contextMaxCharacters"] || undefined,
	};
}

export function exaTimeoutMs(): number {
	return options()["exa.searchTimeoutSeconds"] * 1_000;
}

export function withExaOptions(body: Record<string, unknown>): Record<string, unknown> {
	const { type, livecrawl, maxCharacters } = exaOptions();
	// OMP's `exa.searchMode: lite` serves only Exa's cache, and Exa rejects a request that asks it for more.
	const outgrowsLite = body.type === "lite" && (livecrawl || maxCharacters);
	return {
		...body,
		type: type ?? (outgrowsLite ? "auto" : body.type),
		contents: { ...(body.contents as object), livecrawl, context: maxCharacters && { maxCharacters } },
	};
}

export function exaMcpTool(): string {
	const { type = "auto", livecrawl, maxCharacters } = exaOptions();
	return type === "auto" && !livecrawl && !maxCharacters ? PLAIN_TOOL : ADVANCED_TOOL;
}

export function withExaMcpOptions(plain: Record<string, unknown>): Record<string, unknown> {
	if (exaMcpTool() === PLAIN_TOOL) return plain;
	const { type = "auto", livecrawl, maxCharacters } = exaOptions();
	if (type === "deep") {
		throw new SearchProviderError("exa", "exa.searchType: deep needs an Exa API key; without one, use auto or fast.");
	}
	return {
		query: plain.query,
		numResults: plain.numResults ?? plain.num_results,
		type,
		// The tool has no `livecrawl`. It falls back to a live fetch by default, and a greatest age of 0 prefers one.
		maxAgeHours: livecrawl === "preferred" ? 0 : undefined,
		contextMaxCharacters: maxCharacters,
		textMaxCharacters: maxCharacters ?? SNIPPET_CHARACTERS,
	};
}

/** The pages' text as one string, which Exa sends only when asked. */
export function exaContext(response: object): string | undefined {
	return ("context" in response && typeof response.context === "string" && response.context) || undefined;
}
