/** Options of Anthropic's `web_search_20250305` tool. */
import { covered } from "./domains";
import { options } from "./index";

interface SearchTool {
	max_uses?: number;
	allowed_domains?: string[];
	blocked_domains?: string[];
}

export function withAnthropicOptions(body: Record<string, unknown>): Record<string, unknown> {
	return { ...body, tools: (body.tools as SearchTool[]).map(configure) };
}

/** OMP may have derived a list from `site:` in the query. The API takes only one, and the user's setting wins. */
function configure(tool: SearchTool): SearchTool {
	const settings = options();
	const allowed = settings["anthropic.searchAllowedDomains"];
	const blocked = settings["anthropic.searchBlockedDomains"];
	const configured = { ...tool, max_uses: settings["anthropic.searchMaxUses"] || undefined };
	if (allowed.length > 0) {
		const narrower = tool.allowed_domains?.filter(domain => covered(domain, allowed));
		return { ...configured, allowed_domains: narrower?.length ? narrower : allowed, blocked_domains: undefined };
	}
	if (blocked.length > 0) {
		const both = new Set([...blocked, ...(tool.blocked_domains ?? [])]);
		return { ...configured, allowed_domains: undefined, blocked_domains: [...both] };
	}
	return configured;
}
