/** Options of Kimi's search service. */
import { options } from "./index";

/** What Kimi's own CLI allows, since fetching pages takes longer than the server's timeout. */
const DEFAULT_TIMEOUT_MS = 180_000;

export function kimiLimit(): number {
	return options()["kimi.searchLimit"];
}

export function kimiBody(): Record<string, unknown> {
	const settings = options();
	return {
		...(settings["kimi.searchPageContent"] && { enable_page_crawling: true }),
		timeout_seconds: settings["kimi.searchServerTimeoutSeconds"],
	};
}

export function kimiHeaders(): Record<string, string> {
	// The chat model chose the id, and `fetch` rejects a header that is not plain ASCII.
	const id = options().toolCallId?.replace(/[^!-~]/g, "_");
	return id ? { "X-Msh-Tool-Call-Id": id } : {};
}

/** `general` is OMP's own timeout, on the releases that have one. */
export function kimiTimeoutMs(general?: number): number {
	return options()["kimi.searchTimeoutSeconds"] * 1_000 || general || DEFAULT_TIMEOUT_MS;
}

/** The pages' text goes in the answer, because OMP shows the model only 240 characters of a source. */
export function kimiPages(
	results: { url?: string; content?: string }[] | undefined,
	limit: number,
): string | undefined {
	if (!options()["kimi.searchPageContent"]) return undefined;
	const shown = (results ?? []).filter(result => result.url).slice(0, limit);
	const pages = shown.flatMap(({ url, content }) => (content?.trim() ? [`## ${url}\n\n${content.trim()}`] : []));
	return pages.join("\n\n") || undefined;
}
