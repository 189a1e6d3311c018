/** Reads the replies of DashScope's three APIs. */
import { readSseJson } from "@oh-my-pi/pi-utils";
import { readWholeResponse, recorded } from "../providers/codex-gateway-reply";
import { SearchProviderError, type SearchSource } from "../types";

export interface Reply {
	answer: string;
	sources: SearchSource[];
	searched: boolean;
}

interface Page {
	url?: string;
	title?: string;
	index?: number;
}

interface HasSearchInfo {
	search_info?: { search_results?: Page[] };
}

interface Message extends HasSearchInfo {
	content?: string | { text?: string }[] | null;
}

interface Completion extends HasSearchInfo {
	choices?: { message?: Message; delta?: Message; finish_reason?: string | null }[];
}

interface ToolCall {
	action?: { sources?: Page[] };
	urls?: string[];
}

interface Frame extends Completion {
	/** The native API wraps in `output` what Chat Completions has at the top level. */
	output?: Completion;
	/** The native API's way to report an error. */
	code?: string;
	message?: string;
	error?: { message?: string } | null;
}

export function failure(message: string): SearchProviderError {
	return new SearchProviderError("codex", `DashScope ${message}`);
}

/** The model lives at the native API's other address. */
export class WrongAddress extends SearchProviderError {}

/** An error that DashScope sent. It has no code for a wrong address, only these words. */
export function reportedFailure(said = "", status?: number): SearchProviderError {
	const Kind = said.includes("url error") ? WrongAddress : SearchProviderError;
	return new Kind("codex", `DashScope ${status ? `API error (${status})` : "error"}: ${said}`, status);
}

/** A stream's events, or the whole body. Its content decides which, since gateways mislabel it. */
async function* frames(response: Response): AsyncGenerator<Frame> {
	if (!response.body) return;
	const body = recorded(response.body);
	let streamed = false;
	for await (const frame of readSseJson<Frame | null>(body.stream)) {
		streamed = true;
		if (frame) yield frame;
	}
	if (streamed) return;
	let whole: Frame;
	try {
		whole = JSON.parse(body.text()) ?? {};
	} catch {
		throw failure("answered with something that is not a reply.");
	}
	yield whole;
}

function isWebPage(page: Page): page is Page & { url: string } {
	return /^https?:\/\//i.test(page?.url ?? "");
}

function toSources(pages: Page[]): SearchSource[] {
	const sources = new Map<string, SearchSource>();
	for (const { url, title } of pages.filter(isWebPage)) {
		if (!sources.has(url)) sources.set(url, { url, title: title || url });
	}
	return [...sources.values()];
}

export async function readCompletion(response: Response): Promise<Reply> {
	let answer = "";
	let finished = false;
	const pages: Page[] = [];
	for await (const frame of frames(response)) {
		if (frame.error || frame.code) throw reportedFailure(frame.error?.message ?? frame.message);
		const completion = frame.output ?? frame;
		const choice = completion.choices?.[0];
		const message = choice?.delta ?? choice?.message;
		const content = message?.content ?? "";
		answer += typeof content === "string" ? content : content.map(part => part.text ?? "").join("");
		for (const holder of [completion, message]) pages.push(...(holder?.search_info?.search_results ?? []));
		// Until the end, the native API sends the word "null".
		finished ||= (choice?.finish_reason ?? "null") !== "null";
	}
	if (!finished) throw failure("broke off its reply.");
	// A bare number would point at the wrong source once the list is cut or filtered.
	const addresses = new Map(pages.filter(isWebPage).map(page => [String(page.index), page.url]));
	answer = answer.replace(/\[ref_(\d+)\](?!\()/g, (mark, index) =>
		addresses.has(index) ? `${mark}(${addresses.get(index)})` : mark,
	);
	return { answer, sources: toSources(pages), searched: pages.length > 0 };
}

export async function readResponses(response: Response): Promise<Reply> {
	const { output } = await readWholeResponse(response);
	const parts = output.flatMap(item => (item.type === "message" && item.content) || []);
	const pages = [
		...parts.flatMap(part => part.annotations ?? []),
		...(output as ToolCall[]).flatMap(call => call.action?.sources ?? call.urls?.map(url => ({ url })) ?? []),
	];
	return {
		answer: parts.map(part => part.text ?? "").join("\n\n"),
		sources: toSources(pages),
		searched: output.some(item => item.type === "web_search_call" || item.type === "web_extractor_call"),
	};
}
