// Lets OMP's own code search, in a copy of the user's home and with no network, and writes down what it did.
// The arguments are a file with the question, and one for the answer. Each part is asked alone, so that a release
// whose modules have changed still answers the others.
import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { commands, disarmCredentials, disarmFile } from "./disarm.js";
import { attemptsOf, watchProviders, watchRequests } from "./watch.js";

const PROVIDER_BASE = "web/search/providers/base.ts";
const RESOLVER = "config/model-resolver.ts";
const { root, packages, files, credentials, query, choice, replies } = await Bun.file(process.argv[2]).json();
const sources = realpathSync(join(root, "src"));
const answer = { commands, documents: {}, unparsed: [], unasked: {}, other_requests: watchRequests(replies) };

async function part(name, ask) {
	try {
		answer[name] = await ask();
	} catch (error) {
		answer.unasked[name] = String(error?.message ?? error);
	}
}

/** Returns an export of the first of these modules that has it, or nothing. */
async function optional(name, ...modules) {
	for (const path of modules.map(module => join(sources, module)).filter(existsSync)) {
		const found = (await import(path))[name];
		if (found) return found;
	}
}

async function exported(name, ...modules) {
	const found = await optional(name, ...modules);
	if (!found) throw new Error(`src/${modules[0]} does not export ${name}`);
	return found;
}

/** OMP redirects its extensions' imports, and in some releases would catch those of its own sources too. */
function shieldImports() {
	const filter = new RegExp(`^(${packages.map(name => RegExp.escape(name)).join("|")})$`);
	const paths = {};
	for (const name of packages) {
		try {
			paths[name] = { path: Bun.resolveSync(name, sources) };
		} catch {} // It has no entry.
	}
	Bun.plugin({ name: "shield", setup: build => build.onResolve({ filter }, ({ path }) => paths[path]) });
}

const ownProviders = () => answer.models?.content?.providers ?? {};
const searchIsARole = () => answer.options?.takes_model ?? optional("roleCandidatePool", "config/model-roles.ts");
const nameOf = model => (model ? `${model.provider}/${model.id}` : null);

async function rehearse(run) {
	await exported("SearchProvider", PROVIDER_BASE);
	// The other providers have no backend to choose, and may start a browser or wait between tries.
	const runsOn = (id, model) => ["codex", "openai"].includes(id) || Object.hasOwn(ownProviders(), model?.provider);
	return attemptsOf(run, query, runsOn);
}

async function askModels() {
	const file = await exported("ModelsConfigFile", "config/models-config.ts", "config/model-registry.ts");
	const { status, error } = file.tryLoad();
	// OMP may just have made it from a file in an older format.
	const content = status === "ok" ? (answer.documents[file.path()] ?? disarmFile(file.path())) : null;
	return { path: file.path(), found: status !== "not-found", error: error?.message ?? null, content };
}

async function askOptions() {
	const { flags } = await exported("default", "commands/web-search.ts");
	if (!flags.model && !flags.provider) throw new Error("`omp q` has neither --model nor --provider");
	return { takes_model: Boolean(flags.model), providers: flags.provider?.options ?? null };
}

async function askCommand(chosen) {
	if (chosen && !answer.options) throw new Error(answer.unasked.options);
	const run = await exported("runSearchCommand", "cli/web-search-cli.ts");
	return rehearse(() => run({ query, [answer.options?.takes_model ? "model" : "provider"]: chosen }));
}

/** Before search was a model role, a session's start copied the preference into the search module. */
async function applyPreference(settings) {
	const applyAll = await optional("applyProviderGlobalsFromSettings", "config/provider-globals.ts");
	if (applyAll) return applyAll(settings);
	const prefer = await exported("setPreferredSearchProvider", "web/search/provider.ts");
	const isKnown = await exported("isSearchProviderPreference", "web/search/types.ts");
	if (isKnown(settings.get("providers.webSearch"))) prefer(settings.get("providers.webSearch"));
}

async function chatModel(settings, registry) {
	const allowed = (await optional("resolveAllowedModels", RESOLVER)) ?? (() => registry.getAvailable());
	const models = await allowed(registry, settings);
	const resolve = await exported("resolveModelRoleValue", RESOLVER);
	const pickDefault = await optional("pickDefaultAvailableModel", RESOLVER);
	return resolve(settings.getModelRole("default"), models, { settings }).model ?? pickDefault?.(models);
}

// What a session hands to its search. A whole session is not started: settings can have it write anywhere.
let session;
async function askSettings() {
	const settings = await (await exported("Settings", "config/settings.ts")).init();
	const authStorage = await (await exported("discoverAuthStorage", "sdk.ts", "session/auth-broker-config.ts"))();
	const modelRegistry = new (await exported("ModelRegistry", "config/model-registry.ts"))(authStorage);
	const discovered = {};
	for (const name of Object.keys(ownProviders()).filter(name => ownProviders()[name].discovery)) {
		await modelRegistry.refreshProvider(name, "online-if-uncached");
		const models = modelRegistry.getAll().filter(({ provider }) => provider === name);
		discovered[name] = models.map(({ id, api, baseUrl }) => ({ id, api, baseUrl }));
	}
	const values = {};
	for (const role of ["web", "default"]) values[`modelRoles.${role}`] = settings.getModelRole(role);
	let sessionModel;
	if (await searchIsARole()) {
		sessionModel = await chatModel(settings, modelRegistry);
	} else {
		await applyPreference(settings);
		for (const name of ["providers.webSearchOrder", "providers.webSearch"]) {
			try {
				values[name] = settings.get(name);
			} catch {} // This release has no such setting.
		}
	}
	session = { settings, authStorage, modelRegistry, sessionModel };
	return { values, chat_model: nameOf(sessionModel), discovered };
}

async function askSession() {
	if (!session) throw new Error(answer.unasked.settings);
	const run = await exported("runSearchQuery", "web/search/index.ts");
	return rehearse(async () => {
		answer.session_error = (await run({ query }, session)).details?.error;
	});
}

/** Which models the user's selectors mean to OMP, which matches them loosely. */
async function askMeanings() {
	const resolve = await exported("resolveModelRoleValue", RESOLVER);
	const poolOf = await exported("roleCandidatePool", "config/model-roles.ts");
	const { settings, modelRegistry } = session;
	const pool = poolOf("web", settings, modelRegistry);
	const selectors = [choice ?? "", ...String(settings.getModelRole("web") ?? "").split(",")].map(text => text.trim());
	const meanings = selectors.filter(Boolean).map(text => [text, nameOf(resolve(text, pool, { settings }).model)]);
	return Object.fromEntries(meanings);
}

for (const path of files) {
	try {
		answer.documents[path] = disarmFile(path);
	} catch {
		answer.unparsed.push(path);
	}
}
await part("credentials", () => disarmCredentials(credentials));
// A store that could not be disarmed must not be used.
if (!answer.credentials) writeFileSync(credentials, "");

const exit = process.exit.bind(process);
process.exit = status => {
	throw new Error(`OMP gave up, with exit status ${status}`);
};
shieldImports();
watchProviders(join(sources, PROVIDER_BASE));
await part("models", askModels);
await part("options", askOptions);
// `omp q` goes first, since a session's start sets what it may have left unset.
await part("command", () => askCommand());
if (choice) await part("chosen", () => askCommand(choice));
await part("settings", askSettings);
await part("session", askSession);
if (session && !answer.unasked.session && (await searchIsARole())) await part("meanings", askMeanings);
writeFileSync(process.argv[3], JSON.stringify(answer));
exit(0);
