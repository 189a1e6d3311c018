/**
 * Admits every gateway model to the `web` model role, where OMP admits only some ids (patch `codex-byok`).
 *
 * OMP loads this file at start, so it imports little.
 */
import type { Api, Model } from "@oh-my-pi/pi-ai";
import type { ModelRegistry } from "../../../config/model-registry";
import { ModelsConfigFile } from "../../../config/models-config";
import type { Settings } from "../../../config/settings";
import {
	discoverModels,
	listGateways,
	type Named,
	OFFICIAL_PROVIDER,
	readProviders,
	same,
	wantedGateway,
} from "./codex-gateway-models";

const nameOf = ({ provider, id }: Named) => `${provider}/${id}`;

/** The models that a role chooses from. In the `web` role, gateways search through OMP's `openai` provider. */
export function admitGateways(role: string, models: Model<Api>[]): Model<Api>[] {
	if (role !== "web") return models;
	const gateways = new Set(listGateways(readProviders(ModelsConfigFile), models).map(nameOf));
	const isLeftOut = (model: Model<Api>) => !model.webSearch && gateways.has(nameOf(model));
	return models.map((model) => (isLeftOut(model) ? { ...model, webSearch: "openai" } : model));
}

/** An entry of a role's chain. If it names the Codex login and there is none, the wanted gateway takes its place. */
export function gatewayForLogin(role: string, selector: string, pool: Model<Api>[], settings: Settings): string {
	const namesLogin = (entry: string) => entry.trim().startsWith(`${OFFICIAL_PROVIDER}/`);
	if (role !== "web" || !selector.split(",").some(namesLogin)) return selector;
	if (pool.some(({ provider }) => provider === OFFICIAL_PROVIDER)) return selector;
	const gateways = listGateways(readProviders(ModelsConfigFile), pool);
	const usable = gateways.filter((gateway) => pool.some((model) => same(model, gateway)));
	const gateway = wantedGateway(usable, settings.getModelRole("default"));
	if (!gateway) return selector;
	const entries = selector.split(",").map((entry) => (namesLogin(entry) ? nameOf(gateway) : entry));
	return entries.join(",");
}

/** Readies one search: `web/hosted` may be a gateway too, and OMP may not yet have discovered a gateway's models. */
export async function prepareGateways<Options extends { sessionModel?: Model<Api> }>(
	options: Options,
	registry: ModelRegistry,
): Promise<Options> {
	await discoverModels(readProviders(ModelsConfigFile), registry);
	return { ...options, sessionModel: options.sessionModel && admitGateways("web", [options.sessionModel])[0] };
}
