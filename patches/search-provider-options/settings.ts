/** Entries for OMP's settings schema. That module imports this one, so this one imports nothing. */

function ui(label: string, description: string) {
	return { tab: "providers", group: "Services", label, description } as const;
}

/** OMP's own cap on a search's timeout. */
const MOST_SECONDS = 300;

export const PROVIDER_OPTION_SETTINGS = {
	"anthropic.searchMaxUses": {
		type: "number",
		default: 0,
		min: 0,
		max: 1_000,
		ui: ui("Anthropic Search Uses", "Most searches that Claude may run for one query; 0 for no limit"),
	},
	"anthropic.searchAllowedDomains": {
		type: "array",
		default: [] as string[],
		of: "site",
		ui: ui("Anthropic Allowed Domains", "Search only these domains; not together with blocked domains"),
	},
	"anthropic.searchBlockedDomains": {
		type: "array",
		default: [] as string[],
		of: "site",
		ui: ui("Anthropic Blocked Domains", "Never search these domains; not together with allowed domains"),
	},
	"exa.searchType": {
		type: "enum",
		default: "default",
		values: ["default", "auto", "fast", "deep"],
		ui: ui("Exa Search Type", "Speed against depth; default is OMP's choice, and deep needs an Exa API key"),
	},
	"exa.livecrawl": {
		type: "enum",
		default: "default",
		values: ["default", "fallback", "preferred"],
		ui: ui("Exa Live Crawl", "Fetch a page live when it is not cached (fallback), or first (preferred)"),
	},
	"exa.contextMaxCharacters": {
		type: "number",
		default: 0,
		min: 0,
		max: 1_000_000,
		ui: ui("Exa Context Size", "Answer with this many characters of the pages' text; 0 for summaries"),
	},
	"exa.searchTimeoutSeconds": {
		type: "number",
		default: 25,
		min: 1,
		max: MOST_SECONDS,
		ui: ui("Exa Search Timeout", "Seconds to wait for Exa before the next provider is tried"),
	},
	"kimi.searchPageContent": {
		type: "boolean",
		default: false,
		ui: ui("Kimi Page Content", "Fetch the pages found, and give their text to the model"),
	},
	"kimi.searchLimit": {
		type: "number",
		default: 10,
		min: 1,
		max: 20,
		ui: ui("Kimi Search Limit", "Results per search, when the call names no limit"),
	},
	"kimi.searchServerTimeoutSeconds": {
		type: "number",
		default: 30,
		min: 1,
		max: MOST_SECONDS,
		ui: ui("Kimi Server Timeout", "Seconds that Kimi may spend on a search"),
	},
	"kimi.searchTimeoutSeconds": {
		type: "number",
		default: 0,
		min: 0,
		max: MOST_SECONDS,
		ui: ui("Kimi Search Timeout", "Seconds to wait for Kimi; 0 for the general search timeout"),
	},
} as const;
