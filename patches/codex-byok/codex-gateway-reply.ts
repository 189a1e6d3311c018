/** Reads a Responses reply in any form that gateways send, and gives it one form (patch `codex-byok`). */
import { readSseJson } from "@oh-my-pi/pi-utils";

const LAST_EVENTS = ["response.completed", "response.done", "response.incomplete"];
const UNFINISHED = ["failed", "cancelled", "queued", "in_progress"];

interface Annotation {
	type?: string;
	url?: string;
	title?: string;
}

interface Part {
	type?: string;
	text?: string;
	annotations?: Annotation[];
}

export interface Item {
	type?: string;
	content?: Part[];
	action?: object;
}

interface MayFail {
	message?: string;
	error?: { message?: string } | string | null;
}

/** A finished response, with all its items and all their citations in `output`. */
export interface WholeResponse extends MayFail {
	model?: string;
	status?: string;
	output: Item[];
}

interface StreamEvent extends MayFail {
	type?: string;
	item?: Item;
	delta?: string;
	annotation?: Annotation;
	response?: WholeResponse;
}

/** Gateways put `null`, and worse, where a list of objects belongs. */
function objects<T>(list: T[] | undefined): T[] {
	return Array.isArray(list) ? list.filter((entry) => entry && typeof entry === "object") : [];
}

function textParts(items: Item[]): Part[] {
	const parts = items.flatMap((item) => (item.type === "message" ? objects(item.content) : []));
	return parts.filter((part) => part.type === "output_text" && part.text);
}

const annotationsOf = (items: Item[]) => textParts(items).flatMap((part) => objects(part.annotations));

function failure({ error, message }: MayFail, otherwise: string): Error {
	const said = (typeof error === "string" ? error : error?.message) || message;
	return new Error(said ? `The gateway reported an error: ${said}` : otherwise);
}

/** The items that were streamed and those that the last event lists. Either may lack some, or lack a part of one. */
function mergeItems(streamed: Item[], listed: Item[]): Item[] {
	const [fuller, others] = listed.length > streamed.length ? [listed, [...streamed]] : [streamed, [...listed]];
	const merged = fuller.map((item) => {
		const index = others.findIndex(({ type }) => type === item.type);
		if (index < 0) return item;
		const [twin] = others.splice(index, 1);
		if (item.type === "message") return textParts([item]).length > 0 ? item : twin;
		return item.type === "web_search_call" ? { ...twin, ...item, action: { ...twin.action, ...item.action } } : item;
	});
	return [...merged, ...others];
}

function assemble(events: StreamEvent[], last: Partial<WholeResponse> = {}): WholeResponse {
	const ofType = (type: string) => events.filter((event) => event.type === type);
	const streamed = objects(ofType("response.output_item.done").flatMap(({ item }) => item ?? []));
	const listed = objects(last.output);
	const output = mergeItems(streamed, listed);

	const searched = events.some(({ type }) => String(type).startsWith("response.web_search_call"));
	if (searched && !output.some(({ type }) => type === "web_search_call")) output.unshift({ type: "web_search_call" });

	const deltas = ofType("response.output_text.delta").map(({ delta }) => delta ?? "");
	if (textParts(output).length === 0 && deltas.some(Boolean)) {
		output.push({ type: "message", content: [{ type: "output_text", text: deltas.join("") }] });
	}

	const added = objects(ofType("response.output_text.annotation.added").flatMap(({ annotation }) => annotation ?? []));
	const cited = new Set(annotationsOf(output).map(({ url }) => url));
	const missing = [...added, ...annotationsOf([...streamed, ...listed])].filter(({ url }) => !cited.has(url));
	const part = textParts(output).at(-1);
	// Without their offsets, which may be those of another part.
	const late = missing.map(({ type, url, title }) => ({ type, url, title }));
	if (part) part.annotations = [...objects(part.annotations), ...late];
	return { ...ofType("response.created")[0]?.response, status: "completed", error: null, ...last, output };
}

/** Returns nothing if the body holds no event. */
async function readStream(body: ReadableStream<Uint8Array>): Promise<WholeResponse | undefined> {
	const events: StreamEvent[] = [];
	for await (const event of readSseJson<StreamEvent | null>(body)) {
		if (!event) continue;
		if (event.error || event.type === "error" || event.type === "response.failed") {
			throw failure(event.response ?? event, "The gateway reported an error.");
		}
		if (LAST_EVENTS.includes(event.type ?? "")) return assemble(events, event.response ?? undefined);
		events.push(event);
	}
	if (events.length > 0) throw new Error("The gateway's stream ended before the response did.");
	return undefined;
}

function readBody(text: string): WholeResponse {
	let whole: WholeResponse | undefined;
	try {
		whole = JSON.parse(text);
	} catch {
		// Such as a sign-in page.
	}
	if (whole && Array.isArray(whole.output)) return { ...whole, output: objects(whole.output) };
	throw failure(whole ?? {}, "The gateway answered with something that is not a response.");
}

/** A body to be read as a stream, and then perhaps as text. Not `tee`: leaving one branch early waits for the other. */
export function recorded(body: ReadableStream<Uint8Array>) {
	const chunks: Uint8Array[] = [];
	const recorder = new TransformStream<Uint8Array, Uint8Array>({
		transform(chunk, onward) {
			chunks.push(chunk);
			onward.enqueue(chunk);
		},
	});
	return { stream: body.pipeThrough(recorder), text: () => new TextDecoder().decode(Buffer.concat(chunks)) };
}

/** Throws unless the reply holds a finished response. Its content decides its form, since gateways mislabel it. */
export async function readWholeResponse(response: Response): Promise<WholeResponse> {
	if (!response.body) throw new Error("The gateway's reply is empty.");
	const body = recorded(response.body);
	const whole = (await readStream(body.stream)) ?? readBody(body.text());
	if (whole.error || UNFINISHED.includes(whole.status ?? "")) {
		throw failure(whole, `The gateway's response is ${whole.status}.`);
	}
	return whole;
}

/** The response as the official backend would stream it. */
export function toEventStream(response: WholeResponse): Response {
	const items = response.output.map((item) => ({ type: "response.output_item.done", item }));
	const events = [...items, { type: "response.completed", response }];
	const text = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
	return new Response(text, { headers: { "Content-Type": "text/event-stream" } });
}
