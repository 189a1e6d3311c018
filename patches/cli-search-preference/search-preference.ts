/** `omp q` skips the start-up code of a session, and with it `providers.webSearch` (patch `cli-search-preference`). */
import { Settings } from "../config/settings";
import { setPreferredSearchProvider } from "../web/search/provider";
import { isSearchProviderPreference } from "../web/search/types";

export async function applySearchPreference(): Promise<void> {
	const preferred = (await Settings.init()).get("providers.webSearch");
	if (isSearchProviderPreference(preferred)) setPreferredSearchProvider(preferred);
}
