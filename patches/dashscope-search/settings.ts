/** Entries for OMP's settings schema. That module imports this one, so this one imports nothing. */

function ui(label: string, description: string) {
	return { tab: "providers", group: "Services", label, description } as const;
}

export const DASHSCOPE_SETTINGS = {
	"dashscope.gateways": {
		type: "array",
		default: [] as string[],
		of: "text",
		ui: ui("DashScope Gateways", "Providers in models.yml that are DashScope behind another address"),
	},
	"dashscope.protocol": {
		type: "enum",
		default: "responses",
		values: ["responses", "native", "chat"],
		ui: ui("DashScope Protocol", "Which of DashScope's APIs a web search goes through"),
	},
	"dashscope.companionTools": {
		type: "array",
		default: [] as string[],
		of: ["web_extractor", "code_interpreter"],
		ui: ui("DashScope Companion Tools", "Tools offered beside web_search (responses protocol)"),
	},
	"dashscope.searchStrategy": {
		type: "enum",
		default: "turbo",
		values: ["turbo", "max", "agent", "agent_max"],
		ui: ui("DashScope Search Strategy", "Speed against depth (native and chat protocols)"),
	},
	"dashscope.forcedSearch": {
		type: "boolean",
		default: true,
		ui: ui("DashScope Forced Search", "Do not let the model answer without searching"),
	},
	"dashscope.citations": {
		type: "boolean",
		default: false,
		ui: ui("DashScope Citations", "Link the answer's claims to their sources (native protocol; turbo or max)"),
	},
	"dashscope.freshnessDays": {
		type: "number",
		default: 0,
		choices: [0, 7, 30, 180, 365],
		ui: ui("DashScope Freshness", "Greatest age of a page: 7, 30, 180 or 365 days; 0 for any (turbo)"),
	},
	"dashscope.sites": {
		type: "array",
		default: [] as string[],
		of: "domain",
		most: 25,
		ui: ui("DashScope Sites", "Search only these sites (at most 25; turbo)"),
	},
} as const;
