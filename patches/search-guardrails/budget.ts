/** How many searches each conversation has had. */
import type { SessionManager } from "../../../session/session-manager";
import { Refusal, type SearchResult } from "./checked-settings";

type SessionEntry = ReturnType<SessionManager["getEntries"]>[number];

interface Budget {
	spent: number;
	running: Set<Promise<unknown>>;
}

const budgets = new Map<string, Budget>();

/** Runs the search if the conversation has one left. `history` tells what a resumed conversation has spent. */
export async function withinBudget(
	conversation: string,
	history: readonly SessionEntry[],
	limit: number,
	search: () => Promise<SearchResult>,
): Promise<SearchResult> {
	const budget = budgets.get(conversation) ?? { spent: 0, running: new Set() };
	budgets.set(conversation, budget);
	budget.spent = Math.max(budget.spent, history.filter(isSuccessfulSearch).length);

	// A running search may yet fail and free its place, so those that would go over the limit wait for it.
	while (limit > 0 && budget.spent + budget.running.size >= limit) {
		if (budget.spent >= limit) {
			throw new Refusal(
				`This conversation has used all ${limit} of its web searches (web_search.maxSearches). ` +
					"Do not search again; go on with what you have.",
			);
		}
		await Promise.race(budget.running);
	}

	const { promise: settled, resolve } = Promise.withResolvers<void>();
	budget.running.add(settled);
	try {
		const result = await search();
		if (!result.details.error) budget.spent++;
		return result;
	} finally {
		budget.running.delete(settled);
		resolve();
	}
}

function isSuccessfulSearch(entry: SessionEntry): boolean {
	if (entry.type !== "message" || entry.message.role !== "toolResult") return false;
	const { toolName, isError, details } = entry.message;
	return toolName === "web_search" && !isError && !(details as SearchResult["details"] | undefined)?.error;
}
