// Makes the copies of the user's files harmless: each `!command` becomes one that only prints a placeholder.
// So none of the user's commands can run, however a release runs them, and a request still shows which it needed.
import { Database } from "bun:sqlite";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

/** The user's commands, by their placeholders. */
export const commands = {};

function disarmed(key, value) {
	// In a list, `!` negates a pattern.
	if (typeof value !== "string" || !value.startsWith("!") || Array.isArray(this)) return value;
	const known = Object.keys(commands).find(placeholder => commands[placeholder] === value.slice(1));
	const placeholder = known ?? `patchkit-command-${Object.keys(commands).length}-output`;
	commands[placeholder] = value.slice(1);
	return `!echo ${placeholder}`;
}

/** Returns the file's content as it now is, or throws if it is no mapping. */
export function disarmFile(path) {
	try {
		const parser = /\.ya?ml$/.test(path) ? Bun.YAML : (Bun.JSONC ?? JSON);
		const content = parser.parse(readFileSync(path, "utf8").trim()) ?? null;
		if (typeof content !== "object" || Array.isArray(content)) throw new Error("It holds no mapping.");
		const harmless = JSON.stringify(content, disarmed);
		// JSON is YAML too.
		if (harmless !== JSON.stringify(content)) writeFileSync(path, harmless);
		return JSON.parse(harmless);
	} catch (error) {
		// OMP goes on without a broken file. This way it has nothing in it to run or to quote.
		writeFileSync(path, "{}");
		throw error;
	}
}

/** Returns the stored keys and logins, as they now are. */
export function disarmCredentials(path) {
	if (!existsSync(path)) return [];
	using store = new Database(path);
	if (!store.query("SELECT 1 FROM sqlite_master WHERE name = 'auth_credentials'").get()) return [];
	const rows = store.query("SELECT rowid AS row, provider, credential_type, data FROM auth_credentials").all();
	return rows.map(({ row, provider, credential_type, data }) => {
		const harmless = JSON.stringify(JSON.parse(data), disarmed);
		store.run("UPDATE auth_credentials SET data = ? WHERE rowid = ?", [harmless, row]);
		const { key, access, refresh, accountId } = JSON.parse(harmless);
		return { provider, login: credential_type === "oauth", values: [key, access, refresh, accountId].filter(Boolean) };
	});
}
