/** Settings as the user wrote them, on releases with one schema table (config/settings-schema.ts). */
import { type SettingPath, Settings } from "../../../config/settings";

export async function storedSettings(scope?: Settings): Promise<(id: string) => unknown> {
	// `omp q` skips this on old releases. Once it has run, it returns the same instance.
	const settings = scope ?? (await Settings.init());
	return id => settings.get(id as SettingPath);
}
