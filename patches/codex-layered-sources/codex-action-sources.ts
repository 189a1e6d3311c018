/** The last layer of Codex's sources: the pages that its searches found or opened (patch `codex-layered-sources`). */
import type { SearchSource } from "../types";

const WEB_ADDRESS = /^https?:\/\/\S/i;

interface Page {
	url?: unknown;
	title?: unknown;
}

/** An item of the reply's output. `search` lists `sources`; `open_page` and `find_in_page` name one `url`. */
export interface OutputItem {
	type?: unknown;
	action?: (Page & { sources?: unknown }) | null;
}

/** The addresses in the `web_search_call` items, in order, with repeats. */
export function actionSources(items: OutputItem[]): SearchSource[] {
	const sources: SearchSource[] = [];
	for (const { type, action } of items) {
		if (type !== "web_search_call" || !action) continue;
		const listed: (Page | null)[] = Array.isArray(action.sources) ? action.sources : [];
		for (const page of [...listed, action]) {
			const { url, title } = page ?? {};
			if (typeof url !== "string" || !WEB_ADDRESS.test(url)) continue;
			sources.push({ title: typeof title === "string" && title ? title : url, url });
		}
	}
	return sources;
}
