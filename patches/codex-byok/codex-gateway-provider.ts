/**
 * The gateway as a backend of the `codex` provider, for releases with no gateway path of their own (patch `codex-byok`).
 *
 * OMP's code never holds the gateway's key, and this file never holds the OAuth login.
 */
import { logger } from "@oh-my-pi/pi-utils";
import { ModelRegistry } from "../../../config/model-registry";
import { Settings } from "../../../config/settings";
import { discoverAuthStorage } from "../../../sdk";
import type { SearchResponse } from "../types";
import type { SearchParams } from "./base";
import { type Connection, noKey, responsesUrl, searchGateway } from "./codex-gateway";
import {
	discoverModels,
	discoversModels,
	type Gateway,
	type KnownModel,
	listGateways,
	type Providers,
	readProviders,
	wantedGateway,
} from "./codex-gateway-models";

let registry: Promise<ModelRegistry> | undefined;

export const configuredProviders = () => readProviders(ModelRegistry.chatConfig.models);

/** Providers are not always handed the session's registry. Ours shares its cache, so a gateway is seldom asked. */
async function discover(providers: Providers): Promise<KnownModel[]> {
	if (!Object.values(providers).some(discoversModels)) return [];
	registry ??= discoverAuthStorage().then((storage) => new ModelRegistry(storage));
	await discoverModels(providers, await registry);
	return (await registry).getAvailable();
}

/** The backend for a search that names no model itself. With none, search goes through the OAuth login. */
export async function findGateway(): Promise<Gateway | undefined> {
	try {
		const providers = configuredProviders();
		if (Object.keys(providers).length === 0) return undefined;
		// `init` returns the session's settings, and loads them where `omp q` has not.
		const chatModel = (await Settings.init()).getModelRole("default");
		const among = (known: KnownModel[]) => wantedGateway(listGateways(providers, known), chatModel);
		return among([]) ?? among(await discover(providers));
	} catch (error) {
		// Old releases ask every provider whether it is available, so a throw here would end all search.
		logger.warn("Cannot look for a search gateway", { error: String(error) });
		return undefined;
	}
}

async function connect(gateway: Gateway, params: SearchParams & { fetch?: Connection["fetch"] }): Promise<Connection> {
	const apiKey = gateway.apiKey && (await ModelRegistry.chatConfig.resolveKey(gateway.apiKey));
	if (gateway.apiKey && !apiKey) throw noKey(gateway);
	const headers: Record<string, string> = {};
	for (const [name, written] of Object.entries(gateway.headers)) {
		const value = await ModelRegistry.chatConfig.resolveHeader(written);
		if (value) headers[name] = value;
	}
	return { ...gateway, apiKey, headers, signal: params.signal, fetch: params.fetch ?? fetch };
}

/** Stands in for `fetch` in OMP's `callCodexSearch`. */
export type GatewayFetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** OMP's `callCodexSearch`. The options hold what any release asks for; each release reads its own. */
type CallCodexSearch = (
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

export async function searchAsCodex(
	gateway: Gateway,
	params: SearchParams & { timeoutMs?: number },
	call: CallCodexSearch,
): Promise<SearchResponse> {
	const connection = await connect(gateway, params);
	const found = await searchGateway(connection, params, (send) => {
		const fetch: GatewayFetch = (_url, init) => send(init, connection);
		const options = {
			signal: params.signal,
			timeoutMs: params.timeoutMs,
			systemPrompt: params.systemPrompt,
			modelId: gateway.id,
			model: { modelId: gateway.id },
			transport: { baseUrl: gateway.baseUrl, url: responsesUrl(gateway), headers: {}, customEndpoint: true },
			fetch,
		};
		return call({ accessToken: "", accountId: "" }, params.query, options, fetch);
	});
	return { ...found, provider: "codex" };
}
