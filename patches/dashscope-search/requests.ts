/** Requests to DashScope's three APIs. All stream: thinking and multimodal models search in no other way. */
import type { SearchParams } from "../providers/base";
import type { Connection } from "../providers/codex-gateway";
import type { Options } from "./options";

export interface DashScopeRequest {
	url: string;
	body: object;
}

/** The shortest window that holds each of OMP's. */
const FRESHNESS_DAYS = { day: 7, week: 7, month: 30, year: 365 };
/** What follows the host, or a proxy's own prefix, in each form of the Responses address. */
const RESPONSES_PATH = /(?:\/api\/v2\/apps\/protocols)?(?:\/compatible-mode)?(?:(?:\/api)?\/v1)?\/responses$/;

function messages({ systemPrompt, query }: SearchParams) {
	return [
		{ role: "system", content: systemPrompt },
		{ role: "user", content: query },
	].filter(message => message.content);
}

function searchFields(options: Options, { recency, maxOutputTokens, temperature }: SearchParams) {
	const strategy = options["dashscope.searchStrategy"];
	const sites = options["dashscope.sites"];
	const agentic = strategy === "agent" || strategy === "agent_max";
	const freshness = (recency && FRESHNESS_DAYS[recency]) || options["dashscope.freshnessDays"];
	return {
		max_tokens: maxOutputTokens,
		temperature,
		enable_search: true,
		enable_thinking: strategy === "agent_max" || undefined,
		search_options: {
			// Some models take no strategy at all, so the default goes unsaid.
			search_strategy: strategy === "turbo" ? undefined : strategy,
			enable_source: true,
			// The agent strategies take no other option.
			forced_search: agentic ? undefined : options["dashscope.forcedSearch"],
			...(options["dashscope.citations"] && { enable_citation: true, citation_format: "[ref_<number>]" }),
			freshness: (strategy === "turbo" && freshness) || undefined,
			assigned_site_list: sites.length > 0 ? sites : undefined,
		},
	};
}

/**
 * DashScope has no `tool_choice` that names the search tool. It takes `required` only from a model that does not think,
 * so that is sent only where models.yml asks for it. The companion tools need thinking.
 */
export function responsesBody({ id, namedToolChoice }: Connection, options: Options, params: SearchParams): object {
	const companions = options["dashscope.companionTools"];
	const required = !namedToolChoice && options["dashscope.forcedSearch"];
	return {
		model: id,
		input: messages(params),
		tools: ["web_search", ...companions].map(type => ({ type })),
		...(companions.length > 0
			? { enable_thinking: true }
			: required && { enable_thinking: false, tool_choice: "required" }),
		stream: true,
	};
}

export function chatRequest(url: string, model: string, options: Options, params: SearchParams): DashScopeRequest {
	return {
		url: url.replace("/api/v2/apps/protocols/", "/").replace(/\/responses$/, "/chat/completions"),
		body: { model, messages: messages(params), stream: true, ...searchFields(options, params) },
	};
}

export function nativeRequest(
	url: string,
	model: string,
	options: Options,
	params: SearchParams,
	kind: "text" | "multimodal",
): DashScopeRequest {
	const input = messages(params).map(({ role, content }) => ({
		role,
		content: kind === "text" ? content : [{ text: content }],
	}));
	return {
		url: url.replace(RESPONSES_PATH, `/api/v1/services/aigc/${kind}-generation/generation`),
		body: {
			model,
			input: { messages: input },
			parameters: { result_format: "message", incremental_output: true, ...searchFields(options, params) },
		},
	};
}
