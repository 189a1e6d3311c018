/** The guardrails wrap OMP's whole provider chain, so they hold for every provider and leave fallback alone. */
import type { AgentToolContext } from "@oh-my-pi/pi-agent-core";
import type { ToolSession } from "../../../tools";
import type { SearchResponse } from "../types";
import { withinBudget } from "./budget";
import { Refusal, readSettings, type SearchResult } from "./checked-settings";
import { type DomainArguments, type DomainRules, domainRules, enforce, withSites } from "./domain-rules";
import { capWithNotice } from "./notice";
import { GUARDRAIL_SETTINGS } from "./settings";

export { describeGuardrails } from "./notice";

/** A tool call has one or both (scripts in the `eval` tool may pass no context). `omp q` has neither. */
interface Caller {
	session?: ToolSession;
	context?: AgentToolContext;
}

type Format = (response: SearchResponse) => string;

export function withGuardrails<Params extends DomainArguments & { query: string }, Rest extends unknown[]>(
	search: (toolCallId: string, params: Params, ...rest: Rest) => Promise<SearchResult>,
	format: Format,
	approve?: (query: string, context: AgentToolContext | undefined) => Promise<void>,
) {
	return async ({ session, context }: Caller, toolCallId: string, params: Params, ...rest: Rest) => {
		try {
			const settings = await readSettings(GUARDRAIL_SETTINGS);
			const rules = domainRules(settings, params);
			const run = () => search(toolCallId, { ...params, query: withSites(params.query, rules) }, ...rest);
			const limit = settings["web_search.maxCharacters"];
			if (!session && !context) return forModel(await run(), rules, format, limit);

			const conversation = context?.sessionManager?.getSessionId() ?? session?.getSessionId?.() ?? "";
			const history = context?.sessionManager?.getEntries() ?? [];
			const result = await withinBudget(conversation, history, settings["web_search.maxSearches"], async () => {
				await approve?.(params.query, context);
				return run();
			});
			return forModel(result, rules, format, limit);
		} catch (error) {
			return Refusal.toResult(error);
		}
	};
}

/** Errors are capped and marked too, since they quote what a service replied. */
function forModel({ content, details }: SearchResult, rules: DomainRules, format: Format, limit: number): SearchResult {
	const response = enforce(details.response, rules);
	let text = content.map(part => part.text).join("\n");
	if (response !== details.response) {
		// OMP may put notes of its own before the formatted response.
		const notes = text.slice(0, text.length - format(details.response).length);
		const rest = format(response) || "Nothing is left.";
		text = `${notes}Note: results outside the permitted domains were removed.\n${rest}`;
	}
	return {
		content: [{ type: "text", text: capWithNotice(text, response.answer, limit) }],
		details: { ...details, response },
	};
}
