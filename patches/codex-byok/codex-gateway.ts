/**
 * Codex web search through the user's own Responses gateway in models.yml (patch `codex-byok`).
 *
 * OMP's own code still writes the request's body and reads the reply. Only the address and the headers are ours, so
 * OMP's code never holds the gateway's key, and this file never holds the OAuth login.
 */
import * as fs from "node:fs";
import * as path from "node:path";
import { $env, getAgentDir, logger } from "@oh-my-pi/pi-utils";
import { YAML } from "bun";
import { ModelRegistry } from "../../../config/model-registry";
import { Settings } from "../../../config/settings";
import type { SearchResponse } from "../types";
import type { SearchParams } from "./base";

export const OFFICIAL_PROVIDER = "openai-codex";
const RESPONSES_APIS = ["openai-responses", "openai-codex-responses"];
const THINKING_SUFFIX = /:(?:inherit|auto|off|minimal|low|medium|high|xhigh|max)$/;
/** Shorter keys are placeholders, and blanking them out would garble a message. */
const SHORTEST_SECRET = 8;

/** A model in models.yml. The key and the headers are as written there: perhaps a variable's name, or a command. */
export interface Gateway {
	provider: string;
	id: string;
	baseUrl: string;
	apiKey: string;
	headers: Record<string, string>;
}

/** A provider in models.yml, or one of its models. */
interface Entry extends Partial<Pick<Gateway, "baseUrl" | "apiKey" | "headers">> {
	api?: string;
	models?: (Entry & { id: string })[];
	modelOverrides?: Record<string, Entry>;
}

function readProviders(): Record<string, Entry> {
	const file = ModelRegistry.chatConfig.models.relocate(path.join(getAgentDir(), "models.yml"));
	if (!file.load()) return {};
	// OMP's loader judges the file, but in some releases it drops a model's own `apiKey` from what it returns.
	const written = YAML.parse(fs.readFileSync(file.path(), "utf8").trim()) as { providers?: Record<string, Entry> };
	return written.providers ?? {};
}

function gatewaysOf(provider: string, shared: Entry): Gateway[] {
	if (provider === OFFICIAL_PROVIDER) return [];
	return (shared.models ?? []).flatMap((model) => {
		const { api = shared.api ?? "", baseUrl = shared.baseUrl, apiKey = shared.apiKey } = model;
		if (!RESPONSES_APIS.includes(api) || !baseUrl || !apiKey || typeof apiKey !== "string") return [];
		const headers = { ...shared.headers, ...model.headers, ...shared.modelOverrides?.[model.id]?.headers };
		return [{ provider, id: model.id, baseUrl, apiKey, headers }];
	});
}

/** Every model in models.yml that could serve a search, in file order. A missing or broken file has none. */
export function listGateways(): Gateway[] {
	try {
		return Object.entries(readProviders()).flatMap(([provider, shared]) => gatewaysOf(provider, shared));
	} catch {
		// The file was broken or removed after OMP had loaded it.
		return [];
	}
}

/** The entry that counts in a comma-separated list of models, or "". Old releases hand on a YAML list as an array. */
export function firstSelector(list: string | undefined): string {
	const entries = String(list ?? "").split(",");
	return entries.map((entry) => entry.trim()).find(Boolean) ?? "";
}

/** The first gateway that `provider/id` or a bare id names: exactly, or else without a thinking suffix. */
export function matchGateway(gateways: Gateway[], selector: string): Gateway | undefined {
	const named = (name: string) => gateways.find(({ provider, id }) => name === id || name === `${provider}/${id}`);
	return named(selector) ?? named(selector.replace(THINKING_SUFFIX, ""));
}

/** The backend for a search that names no model itself. With none, search goes through the OAuth login. */
export async function findGateway(): Promise<Gateway | undefined> {
	try {
		const gateways = listGateways();
		if (gateways.length === 0) return undefined;
		// `init` returns the session's settings, and loads them where `omp q` has not.
		const wanted =
			firstSelector($env.PI_CODEX_WEB_SEARCH_MODEL) ||
			firstSelector((await Settings.init()).getModelRole("default"));
		return wanted ? matchGateway(gateways, wanted) : gateways[0];
	} catch (error) {
		// Old releases ask every provider whether it is available, so a throw here would end all search.
		logger.warn("Cannot look for a search gateway", { error: String(error) });
		return undefined;
	}
}

export function responsesUrl(baseUrl: string): string {
	const base = baseUrl.replace(/\/+$/, "");
	if (base.endsWith("/responses")) return base;
	return base.endsWith("/v1") ? `${base}/responses` : `${base}/v1/responses`;
}

/** A gateway with its key and headers resolved. */
export interface Connection extends Gateway {
	signal?: AbortSignal;
	fetch: (url: string, init: RequestInit) => Promise<Response>;
}

async function connect(gateway: Gateway, params: SearchParams & { fetch?: Connection["fetch"] }): Promise<Connection> {
	const apiKey = await ModelRegistry.chatConfig.resolveKey(gateway.apiKey);
	if (!apiKey) throw new Error(`The apiKey command of "${gateway.provider}" in models.yml gave no key.`);
	const headers: Record<string, string> = {};
	for (const [name, written] of Object.entries(gateway.headers)) {
		const value = await ModelRegistry.chatConfig.resolveHeader(written);
		if (value) headers[name] = value;
	}
	return { ...gateway, apiKey, headers, signal: params.signal, fetch: params.fetch ?? fetch };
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
	headers.set("Authorization", `Bearer ${connection.apiKey}`);
	return connection.fetch(url, {
		method: "POST",
		headers,
		body: JSON.stringify(body),
		signal: init?.signal ?? connection.signal,
		// A redirect would carry the configured headers, which often hold a key, to another host.
		redirect: "manual",
	});
}

/** Stands in for `fetch` in OMP's `callCodexSearch`. */
export type GatewayFetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** OMP's `callCodexSearch`. The options hold what any release asks for; each release reads its own. */
export type CallCodexSearch = (
	auth: { accessToken: string; accountId: string },
	query: string,
	options: {
		signal?: AbortSignal;
		timeoutMs?: number;
		systemPrompt?: string;
		modelId: string;
		model: { modelId: string };
		transport: { baseUrl: string; url: string; headers: Record<string, string>; customEndpoint: boolean };
		fetch: GatewayFetch;
	},
	fetch: GatewayFetch,
) => Promise<Omit<SearchResponse, "provider">>;

async function searchResponsesApi(
	connection: Connection,
	params: SearchParams & { timeoutMs?: number },
	call: CallCodexSearch,
) {
	const { id, baseUrl } = connection;
	const url = responsesUrl(baseUrl);
	let replacedModel: unknown;
	const send: GatewayFetch = (_url, init) => {
		const body = JSON.parse(String(init?.body));
		replacedModel = body.model;
		// Left to choose, a gateway's model often answers without searching.
		return postToGateway(connection, url, { ...body, model: id, tool_choice: { type: "web_search" } }, init);
	};
	const options = {
		signal: params.signal,
		timeoutMs: params.timeoutMs,
		systemPrompt: params.systemPrompt,
		modelId: id,
		model: { modelId: id },
		transport: { baseUrl, url, headers: {}, customEndpoint: true },
		fetch: send,
	};
	const result = await call({ accessToken: "", accountId: "" }, params.query, options, send);
	// Old releases pick a model themselves, and report that one when the reply names none.
	return result.model === replacedModel ? { ...result, model: id } : result;
}

/** What a gateway may quote, longest first: a value as HTTP trims it, or just the key after a scheme like `Bearer`. */
function secretsOf({ apiKey, headers }: Connection): string[] {
	const values = [apiKey, ...Object.values(headers)].map((value) => String(value).trim());
	return values.flatMap((value) => [value, value.replace(/^\S+\s+/, "")]).sort((a, b) => b.length - a.length);
}

/** Search through one gateway. Its failure is the provider's failure. */
export async function searchGateway(
	gateway: Gateway,
	params: SearchParams,
	call: CallCodexSearch,
): Promise<SearchResponse> {
	const connection = await connect(gateway, params);
	try {
		const result = await searchResponsesApi(connection, params, call);
		const limit = params.numSearchResults ?? params.limit;
		const sources = limit ? result.sources.slice(0, limit) : result.sources;
		return { ...result, provider: "codex", answer: result.answer || undefined, sources };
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
