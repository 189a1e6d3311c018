/** Settings as the user wrote them, on releases with a settings registry (config/registry.ts). */
import { lookup } from "../../../config/registry";
import { Settings } from "../../../config/settings";

export async function storedSettings(scope?: Settings): Promise<(id: string) => unknown> {
	const settings = scope ?? (await Settings.init());
	// A handle's `get` would put the default in place of a bad value, and only log it.
	return id => settings.rawValue(lookup(id)!);
}
