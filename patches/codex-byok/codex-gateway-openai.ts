/** The gateway as a backend of OMP's `openai` provider, which finds the key and the headers itself (patch `codex-byok`). */
import type { Api, Model } from "@oh-my-pi/pi-ai";
import { isAuthenticated } from "../../../config/model-registry";
import { ModelsConfigFile } from "../../../config/models-config";
import { resolveConfigValue } from "../../../config/resolve-config-value";
import type { SearchResponse } from "../types";
import type { SearchParams } from "./base";
import { type Connection, noKey, searchGateway } from "./codex-gateway";
import { gatewayOf, readProviders } from "./codex-gateway-models";

export function isGateway(model: Model<Api> | undefined): boolean {
	return gatewayOf(readProviders(ModelsConfigFile), model) !== undefined;
}

/** `search` is OMP's own. Whatever is no gateway is left to it. */
export async function searchAsOpenAI(
	params: SearchParams,
	search: (params: SearchParams) => Promise<SearchResponse>,
): Promise<SearchResponse> {
	const { model, modelRegistry, sessionId, signal } = params;
	const providers = readProviders(ModelsConfigFile);
	const gateway = gatewayOf(providers, model);
	// OMP refuses to search with a login here.
	if (!gateway || modelRegistry.isUsingOAuth(model)) return search(params);

	// OMP knows only a provider's key, and not a model's own.
	const ownKey = gateway.apiKey !== providers[gateway.provider].apiKey ? gateway.apiKey : undefined;
	const key = await (ownKey ? resolveConfigValue(ownKey) : modelRegistry.getApiKey(model, sessionId, { signal }));
	if (!key) throw noKey(gateway);
	const connection: Connection = {
		...gateway,
		id: model.requestModelId ?? model.id,
		baseUrl: model.baseUrl,
		apiKey: isAuthenticated(key) ? key : undefined,
		headers: { ...(await modelRegistry.resolveModelHeaders(model, signal)) },
		namedToolChoice: gateway.namedToolChoice && Object(model.compat).supportsNamedToolChoice !== false,
		signal,
		fetch: params.fetch ?? fetch,
	};
	const found = await searchGateway(connection, params, (send) =>
		search({
			...params,
			fetch: (_url, init) => {
				const { authorization, ...headers } = Object.fromEntries(new Headers(init?.headers));
				// After a 401, OMP tries again with a fresh key.
				if (connection.apiKey && !ownKey) connection.apiKey = authorization.replace(/^Bearer /, "");
				return send(init, { ...connection, headers: { ...connection.headers, ...headers } });
			},
		}),
	);
	return { ...found, provider: "openai" };
}
