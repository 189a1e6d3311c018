/** Entries for OMP's settings schema. That module imports this one, so this one imports nothing. */

function ui(label: string, description: string) {
	return { tab: "tools", group: "Available Tools", label, description } as const;
}

export const GUARDRAIL_SETTINGS = {
	"web_search.maxSearches": {
		type: "number",
		default: 8,
		min: 0,
		max: 1_000_000,
		ui: ui("Web Search Budget", "Successful searches per conversation; 0 for no limit"),
	},
	"web_search.allowedDomains": {
		type: "array",
		default: [] as string[],
		of: "domain",
		most: 25,
		ui: ui("Allowed Search Domains", "Keep only sources in these domains and their subdomains (at most 25)"),
	},
	"web_search.blockedDomains": {
		type: "array",
		default: [] as string[],
		of: "domain",
		ui: ui("Blocked Search Domains", "Drop sources in these domains and their subdomains"),
	},
	"web_search.maxCharacters": {
		type: "number",
		default: 100_000,
		min: 1_000,
		max: 10_000_000,
		ui: ui("Web Search Size Cap", "Most characters of one search result that the model is given"),
	},
} as const;

/** For releases before 15.5.0. It is the key that later ones read themselves, so a config carries over. */
export const APPROVAL_SETTINGS = {
	"tools.approval.web_search": {
		type: "enum",
		default: "allow",
		values: ["allow", "prompt", "deny"],
		ui: ui("Web Search Approval", "Whether a search runs at once, needs your approval, or is refused"),
	},
} as const;
