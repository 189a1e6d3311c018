/** Reads the options once per search, and hands them to the providers without a change to any signature between. */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Settings } from "../../../config/settings";
import { Refusal, readSettings, type SearchResult, type Values } from "./checked-settings";
import { PROVIDER_OPTION_SETTINGS } from "./settings";

type Options = Values<typeof PROVIDER_OPTION_SETTINGS> & { toolCallId?: string };

const running = new AsyncLocalStorage<Options>();

/** A bad setting stops the search here. Inside a provider, the fallback to the next one would hide it. */
export function withProviderOptions<Rest extends unknown[]>(
	search: (toolCallId: string, ...rest: Rest) => Promise<SearchResult>,
	scopeOf?: (...rest: Rest) => Settings | undefined,
) {
	return async (toolCallId: string, ...rest: Rest): Promise<SearchResult> => {
		try {
			const settings = await readSettings(PROVIDER_OPTION_SETTINGS, scopeOf?.(...rest));
			if (settings["anthropic.searchAllowedDomains"].length && settings["anthropic.searchBlockedDomains"].length) {
				throw new Refusal("Set anthropic.searchAllowedDomains or anthropic.searchBlockedDomains, never both.");
			}
			return await running.run({ ...settings, toolCallId }, search, toolCallId, ...rest);
		} catch (error) {
			return Refusal.toResult(error);
		}
	};
}

/** The running search's options, or the defaults for an extension that calls a provider itself. */
export function options(): Options {
	const defaults = () => Object.entries(PROVIDER_OPTION_SETTINGS).map(([id, declared]) => [id, declared.default]);
	return running.getStore() ?? Object.fromEntries(defaults());
}

/** For the releases whose providers have no timeout. */
export function withTimeout(milliseconds: number, signal?: AbortSignal): AbortSignal {
	const timeout = AbortSignal.timeout(milliseconds);
	return signal ? AbortSignal.any([signal, timeout]) : timeout;
}
