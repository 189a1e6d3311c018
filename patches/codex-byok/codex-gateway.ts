/**
 * One search through the user's own Responses gateway (patch `codex-byok`).
 *
 * OMP's own code still writes the request's body and picks the sources. It is handed a `fetch` that sends the request
 * as gateways take it, and returns the reply in the form that this code expects.
 */
import type { SearchResponse } from "../types";
import { CODEX_API, type Gateway } from "./codex-gateway-models";
import { readWholeResponse, toEventStream } from "./codex-gateway-reply";
import type { SearchParams } from "./base";

const BARE_HOST = /^\w+:\/\/[^/]*\/*$/;
/** Shorter keys are placeholders, and blanking them out would garble a message. */
const SHORTEST_SECRET = 8;

/** A gateway with its key and headers resolved. */
export interface Connection extends Gateway {
	signal?: AbortSignal;
	fetch: (url: string, init: RequestInit) => Promise<Response>;
}

type Address = Pick<Gateway, "api" | "baseUrl">;
type Found = Omit<SearchResponse, "provider">;

/** Runs OMP's search code, which must make its request with `send`. */
type OmpSearch = (send: typeof sendSearch) => Promise<Found>;

export function noKey({ provider }: Gateway): Error {
	return new Error(`The apiKey command of "${provider}" in models.yml gave no key.`);
}

function chatUrl({ api, baseUrl }: Address): string {
	const base = baseUrl.replace(/\/+$/, "");
	if (base.endsWith("/responses")) return base;
	return api === CODEX_API && !base.endsWith("/codex") ? `${base}/codex/responses` : `${base}/responses`;
}

export function responsesUrl(gateway: Address): string {
	return BARE_HOST.test(gateway.baseUrl) ? `${gateway.baseUrl.replace(/\/+$/, "")}/v1/responses` : chatUrl(gateway);
}

/** Send one JSON request with the gateway's credentials. */
export function postToGateway(
	connection: Connection,
	url: string,
	body: object,
	init?: RequestInit,
): Promise<Response> {
	const headers = new Headers({ Accept: "text/event-stream", "Content-Type": "application/json" });
	const userAgent = new Headers(init?.headers).get("User-Agent");
	if (userAgent) headers.set("User-Agent", userAgent);
	for (const [name, value] of Object.entries(connection.headers)) headers.set(name, value);
	if (connection.apiKey) headers.set("Authorization", `Bearer ${connection.apiKey}`);
	return connection.fetch(url, {
		method: "POST",
		headers,
		body: JSON.stringify(body),
		signal: init?.signal ?? connection.signal,
		// A redirect would carry the configured headers, which often hold a key, to another host.
		redirect: "manual",
	});
}

/** Send one request to the gateway's Responses API. */
export async function postToResponses(connection: Connection, body: object, init?: RequestInit): Promise<Response> {
	const response = await postToGateway(connection, responsesUrl(connection), body, init);
	// A bare host may have no /v1, and chat does not add one.
	const tryAsChat = response.status === 404 && BARE_HOST.test(connection.baseUrl);
	return tryAsChat ? postToGateway(connection, chatUrl(connection), body, init) : response;
}

async function sendSearch(init: RequestInit | undefined, connection: Connection): Promise<Response> {
	const asked = JSON.parse(String(init?.body));
	const message = { type: "message", role: "user", content: [{ type: "input_text", text: asked.input }] };
	const body = {
		...asked,
		model: connection.id,
		// Some gateways take nothing but what chat sends: a list of messages, to be answered in a stream.
		input: typeof asked.input === "string" ? [message] : asked.input,
		stream: true,
		// The Codex API rejects it.
		max_output_tokens: connection.api === CODEX_API ? undefined : asked.max_output_tokens,
		// Left to choose, a gateway's model often answers without searching.
		tool_choice: connection.namedToolChoice ? { type: "web_search" } : "required",
	};
	const response = await postToResponses(connection, body, init);
	if (!response.ok) return response;
	const whole = await readWholeResponse(response);
	whole.model ||= connection.id;
	return asked.stream ? toEventStream(whole) : Response.json(whole);
}

/** What a gateway may quote, longest first: a value as HTTP trims it, or just the key after a scheme like `Bearer`. */
function secretsOf({ apiKey = "", headers }: Connection): string[] {
	const values = [apiKey, ...Object.values(headers)].map((value) => String(value).trim());
	return values.flatMap((value) => [value, value.replace(/^\S+\s+/, "")]).sort((a, b) => b.length - a.length);
}

/** Every search through a gateway passes here. Its failure is the provider's failure. */
export async function searchGateway(connection: Connection, params: SearchParams, search: OmpSearch): Promise<Found> {
	try {
		const result = await search(sendSearch);
		const limit = params.numSearchResults ?? params.limit;
		const sources = limit ? result.sources.slice(0, limit) : result.sources;
		return { ...result, answer: result.answer || undefined, sources };
	} catch (error) {
		// Gateways quote credentials in their errors, and errors are shown to the chat model.
		for (const secret of secretsOf(connection)) {
			if (error instanceof Error && secret.length >= SHORTEST_SECRET && error.message.includes(secret)) {
				error.message = error.message.replaceAll(secret, "[hidden]");
			}
		}
		throw error;
	}
}
