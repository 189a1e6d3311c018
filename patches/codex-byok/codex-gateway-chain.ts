/**
 * Puts the user's gateway into the chain of the `web` model role (patch `codex-byok`).
 *
 * Gateways stay out of the role's pool: OMP matches selectors loosely, so there a gateway that merely resells
 * `google/gemini-2.5-flash` would take Gemini's place.
 */
import type { Api, Model } from "@oh-my-pi/pi-ai";
import { getBundledModels } from "@oh-my-pi/pi-catalog/models";
import type { ModelRegistry } from "../../../config/model-registry";
import { type RoleChainCandidate, resolveRoleChain } from "../../../config/model-resolver";
import { settings } from "../../../config/settings";
import {
	discoverModels,
	firstSelector,
	type Gateway,
	gatewayOf,
	type KnownModel,
	listGateways,
	matchGateway,
	OFFICIAL_PROVIDER,
	same,
	wantedGateway,
} from "./codex-gateway-models";
import { configuredProviders } from "./codex-gateway-provider";

const isOfficial = ({ model }: RoleChainCandidate) => model.provider === OFFICIAL_PROVIDER;

/** The gateway behind a model in the chain. */
export function gatewayInChain(model: KnownModel | undefined): Gateway | undefined {
	return gatewayOf(configuredProviders(), model);
}

function toCandidate(gateway: Gateway | undefined, registry: ModelRegistry): RoleChainCandidate | undefined {
	const model = gateway && registry.find(gateway.provider, gateway.id);
	return model && { model: { ...model, id: gateway.id, webSearch: "codex" }, explicit: true };
}

/** The gateway that a selector names, unless it is a name for a model with which OMP can search already. */
function namedGateway(gateways: Gateway[], list: string | undefined, pool: Model<Api>[]): Gateway | undefined {
	const selector = firstSelector(list);
	const gateway = matchGateway(gateways, selector);
	if (!gateway) return undefined;
	const qualified = selector.startsWith(`${gateway.provider}/${gateway.id}`);
	const taken = pool.some((model) =>
		qualified ? same(model, gateway) : [model.id, `${model.provider}/${model.id}`].includes(gateway.id),
	);
	return taken ? undefined : gateway;
}

/** How many candidates come before the official models, logged in or not; undefined if the chain leaves those out. */
function officialPlace(chain: RoleChainCandidate[], pool: Model<Api>[]): number | undefined {
	const official = getBundledModels(OFFICIAL_PROVIDER).filter((model) => !pool.some((other) => same(model, other)));
	const loggedIn = resolveRoleChain("web", settings, [...pool, ...official]);
	const index = loggedIn.findIndex(isOfficial);
	if (index < 0) return undefined;
	const earlier = loggedIn.slice(0, index);
	return chain.findLastIndex(({ model }) => earlier.some((other) => same(model, other.model))) + 1;
}

/** OMP's chain for one search, with the gateway in it. `selector` is the value of `--model`. */
export async function withGateway(
	chain: RoleChainCandidate[],
	selector: string | undefined,
	pool: Model<Api>[],
	registry: ModelRegistry,
): Promise<RoleChainCandidate[]> {
	const providers = configuredProviders();
	await discoverModels(providers, registry);
	const gateways = listGateways(providers, registry.getAvailable());
	const named = toCandidate(namedGateway(gateways, selector || settings.getModelRole("web"), pool), registry);
	if (selector) return named ? [named] : chain;

	const joined = [...chain];
	const wanted = toCandidate(wantedGateway(gateways, settings.getModelRole("default")), registry);
	if (wanted && !(named && same(named.model, wanted.model))) {
		const place = officialPlace(chain, pool);
		if (place !== undefined) joined.splice(place, 0, wanted);
	}
	if (named) joined.unshift(named);
	// A failing gateway gets no second try through the OAuth login.
	return joined.length === chain.length ? chain : joined.filter((candidate) => !isOfficial(candidate));
}
