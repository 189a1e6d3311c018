/** The guardrails wrap OMP's whole provider chain, so they hold for every provider and leave fallback alone. */
import type { AgentToolContext } from "@oh-my-pi/pi-agent-core";
import type { Settings } from "../../../config/settings";
import type { SearchResponse } from "../types";
import { withinBudget } from "./budget";
import { Refusal, readSettings, type SearchResult } from "./checked-settings";
import { type DomainArguments, type DomainRules, domainRules, enforce, withSites } from "./domain-rules";
import { capWithNotice } from "./notice";
import { GUARDRAIL_SETTINGS } from "./settings";
import { runningContext } from "./tool-call";

export { describeGuardrails } from "./notice";

/** A script in the `eval` tool may have a session's id and no context. `omp q` has neither. */
interface Caller {
	sessionId?: string;
	context?: AgentToolContext;
	settings?: Settings;
}

type Format = (response: SearchResponse) => string;

const guarded = new WeakSet<object>();

/**
 * Whether a search has been through the guardrails. With this, one line in OMP's `executeSearch` sends every search
 * through them, and the patch need not touch its callers, which upstream often rewrites.
 */
export function isGuarded(params: object): boolean {
	return guarded.has(params);
}

/** Returns a function that gives each caller its guarded `search`. */
export function withGuardrails<Params extends DomainArguments & { query: string }, Rest extends unknown[]>(
	search: (toolCallId: string, params: Params, ...rest: Rest) => Promise<SearchResult>,
	format: Format,
	approve?: (query: string, context: AgentToolContext | undefined) => Promise<void>,
) {
	return ({ sessionId, context = runningContext(), settings: scope = context?.settings }: Caller) =>
		async (toolCallId: string, params: Params, ...rest: Rest): Promise<SearchResult> => {
			try {
				const settings = await readSettings(GUARDRAIL_SETTINGS, scope);
				const rules = domainRules(settings, params);
				const narrowed = { ...params, query: withSites(params.query, rules) };
				guarded.add(narrowed);
				const run = () => search(toolCallId, narrowed, ...rest);
				const limit = settings["web_search.maxCharacters"];
				if (sessionId === undefined && !context) return forModel(await run(), rules, format, limit);

				const conversation = context?.sessionManager?.getSessionId() ?? sessionId ?? "";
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
function forModel({ content, details }: SearchResult, rules: DomainRules, format: Format, maxCharacters: number) {
	const response = enforce(details.response, rules);
	let text = content.map(part => part.text).join("\n");
	if (response !== details.response) {
		// OMP may put notes of its own before the formatted response, and other excerpts within it.
		const lines = text.split("\n");
		const notes = lines.slice(0, Math.max(0, lines.indexOf(format(details.response).split("\n", 1)[0])));
		const rest = format(response) || "Nothing is left.";
		text = [...notes, "Note: results outside the permitted domains were removed.", rest].join("\n");
	}
	return {
		content: [{ type: "text" as const, text: capWithNotice(text, response.answer, maxCharacters) }],
		// `keepNoticeLast` reads the cap from here.
		details: { ...details, response, maxCharacters },
	};
}
