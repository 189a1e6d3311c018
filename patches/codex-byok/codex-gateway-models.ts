/** Which models of models.yml can serve a search, and which of them the user wants (patch `codex-byok`). */
import * as fs from "node:fs";
import * as path from "node:path";
import { $env, getAgentDir } from "@oh-my-pi/pi-utils";
import { YAML } from "bun";

export const OFFICIAL_PROVIDER = "openai-codex";
export const CODEX_API = "openai-codex-responses";
const RESPONSES_APIS = ["openai-responses", CODEX_API];
const THINKING_SUFFIX = /:(?:inherit|auto|off|minimal|low|medium|high|xhigh|max)$/;

export interface Named {
	provider: string;
	id: string;
}

/** A model as OMP's registry has it. */
export interface KnownModel extends Named {
	api: string;
	baseUrl: string;
}

/** The key and the headers are as written in models.yml: perhaps a variable's name, or a command. */
export interface Gateway extends KnownModel {
	/** Missing with `auth: none`. */
	apiKey?: string;
	headers: Record<string, string>;
	/** False if the gateway takes only `tool_choice: "required"`. */
	namedToolChoice: boolean;
}

/** A provider in models.yml, or one of its models. */
interface Entry extends Partial<Pick<Gateway, "api" | "baseUrl" | "apiKey" | "headers">> {
	auth?: string;
	compat?: { supportsNamedToolChoice?: boolean };
	discovery?: object;
	models?: (Entry & { id: string })[];
	modelOverrides?: Record<string, Entry>;
}

export type Providers = Record<string, Entry>;

/** OMP's `ModelsConfigFile`. */
interface ModelsFile {
	relocate(path: string): { load(): unknown; path(): string };
}

/** OMP's `ModelRegistry`. */
interface Registry {
	getAvailable(): KnownModel[];
	refreshProvider(provider: string, strategy: "online-if-uncached"): Promise<void>;
}

export const same = (a: Named, b: Named) => a.provider === b.provider && a.id === b.id;

/** The providers that may be gateways. A missing or broken file has none. */
export function readProviders(modelsFile: ModelsFile): Providers {
	try {
		const file = modelsFile.relocate(path.join(getAgentDir(), "models.yml"));
		if (!file.load()) return {};
		// OMP's loader judges the file, but in some releases it drops a model's own `apiKey` from what it returns.
		const { providers } = YAML.parse(fs.readFileSync(file.path(), "utf8").trim()) as { providers?: Providers };
		const others = Object.entries(providers ?? {}).filter(([name, entry]) => entry && name !== OFFICIAL_PROVIDER);
		return Object.fromEntries(others);
	} catch {
		// The file was broken or removed after OMP had loaded it.
		return {};
	}
}

/** Whether a provider lists its Responses models itself. */
export const discoversModels = ({ discovery, api = "" }: Entry) => Boolean(discovery) && RESPONSES_APIS.includes(api);

/** Ask each such provider for its models, unless OMP has them in its cache. */
export async function discoverModels(providers: Providers, registry: Registry): Promise<void> {
	for (const [name, entry] of Object.entries(providers)) {
		if (!discoversModels(entry) || registry.getAvailable().some(({ provider }) => provider === name)) continue;
		await registry.refreshProvider(name, "online-if-uncached");
	}
}

function toGateway(provider: string, shared: Entry, model: Entry & { id: string }): Gateway[] {
	const { id, api = shared.api ?? "", baseUrl = shared.baseUrl, apiKey = shared.apiKey } = model;
	const admitted = apiKey ? typeof apiKey === "string" : shared.auth === "none";
	if (!RESPONSES_APIS.includes(api) || !baseUrl || !admitted) return [];
	const override = shared.modelOverrides?.[id];
	const headers = { ...shared.headers, ...model.headers, ...override?.headers };
	const namedToolChoice = { ...shared.compat, ...model.compat, ...override?.compat }.supportsNamedToolChoice !== false;
	return [{ provider, id, api, baseUrl, apiKey, headers, namedToolChoice }];
}

/** Every model that could serve a search, in file order. `known` supplies those that come from `discovery`. */
export function listGateways(providers: Providers, known: readonly KnownModel[] = []): Gateway[] {
	return Object.entries(providers).flatMap(([provider, shared]) => {
		const written = Array.isArray(shared.models) ? shared.models.filter((model) => model?.id) : [];
		const discovered = (shared.discovery ? known : [])
			.filter((model) => model.provider === provider && !written.some(({ id }) => id === model.id))
			.map(({ id, api, baseUrl }) => ({ id, api, baseUrl }));
		return [...written, ...discovered].flatMap((model) => toGateway(provider, shared, model));
	});
}

/** The gateway behind one of the registry's models. */
export function gatewayOf(providers: Providers, model: KnownModel | undefined): Gateway | undefined {
	return model && listGateways(providers, [model]).find((gateway) => same(gateway, model));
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

/** The gateway for a search that names no model itself. `chatModel` is `modelRoles.default`. */
export function wantedGateway(gateways: Gateway[], chatModel: string | undefined): Gateway | undefined {
	const wanted = firstSelector($env.PI_CODEX_WEB_SEARCH_MODEL) || firstSelector(chatModel);
	return wanted ? matchGateway(gateways, wanted) : gateways[0];
}
