/** The settings, checked against each other. DashScope ignores an option that does not apply, so we refuse it. */
import type { Settings } from "../../../config/settings";
import type { Providers } from "../providers/codex-gateway-models";
import { Refusal, readSettings, type SearchResult, type Values } from "./checked-settings";
import { DASHSCOPE_SETTINGS } from "./settings";

export type Options = Values<typeof DASHSCOPE_SETTINGS>;

interface Needs {
	protocol: string[];
	searchStrategy?: string[];
}

/** What a setting needs, once it differs from its default. */
const NEEDS: Partial<Record<keyof Options, Needs>> = {
	"dashscope.companionTools": { protocol: ["responses"] },
	"dashscope.searchStrategy": { protocol: ["native", "chat"] },
	"dashscope.citations": { protocol: ["native"], searchStrategy: ["turbo", "max"] },
	"dashscope.freshnessDays": { protocol: ["native", "chat"], searchStrategy: ["turbo"] },
	"dashscope.sites": { protocol: ["native", "chat"], searchStrategy: ["turbo"] },
};

export async function readOptions(scope?: Settings): Promise<Options> {
	const options = await readSettings(DASHSCOPE_SETTINGS, scope);
	for (const [id, needs] of Object.entries(NEEDS) as [keyof Options, Needs][]) {
		if (Bun.deepEquals(options[id], DASHSCOPE_SETTINGS[id].default)) continue;
		for (const [name, values] of Object.entries(needs) as [keyof Needs, string[]][]) {
			const actual = options[`dashscope.${name}`];
			if (values.includes(actual)) continue;
			throw new Refusal(
				`Invalid setting ${id}: it needs dashscope.${name} ${values.join(" or ")}, which is ${actual}.`,
			);
		}
	}
	return options;
}

function checkGateways(names: string[], providers: () => Providers): void {
	// With a broken models.yml there is nothing to compare with, and search must go on without it.
	const known = names.length > 0 ? Object.keys(providers()) : [];
	const unknown = known.length > 0 && names.find(name => !known.includes(name));
	if (unknown) throw Refusal.invalid("setting dashscope.gateways", unknown, `one of ${known.join(", ")}`);
}

/** Asked before the provider chain starts. Inside it, the fallback to the next provider would hide a bad setting. */
export async function refuseBadDashScopeSettings(
	providers: () => Providers,
	scope?: Settings,
): Promise<SearchResult | undefined> {
	try {
		checkGateways((await readOptions(scope))["dashscope.gateways"], providers);
		return undefined;
	} catch (error) {
		return Refusal.toResult(error);
	}
}
