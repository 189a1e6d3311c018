// Notes which providers a search tries and what they would send. Each fails, so that OMP goes on to the next.

const SEARCH_TOOL = /web_search|enable_search|google_?search/i;
const REFUSAL = "(doctor lets OMP make no request)";
let search;
let attempt;

/** Returns the attempts that `run` made. Only those for which `runsOn` holds get as far as a request. */
export async function attemptsOf(run, query, runsOn) {
	search = { query, runsOn, attempts: [] };
	try {
		await run();
		return search.attempts;
	} finally {
		search = undefined;
	}
}

function noteAttempt(provider, model) {
	const noted = { provider, model, requests: [], error: null, sources: [], needs_network: false };
	search.attempts.push(noted);
	return noted;
}

async function watchedSearch(provider, ownSearch, params) {
	const noted = noteAttempt(provider.id, params.model?.provider ? `${params.model.provider}/${params.model.id}` : null);
	if (!search.runsOn(provider.id, params.model)) throw new Error("Not asked.");
	attempt = noted;
	try {
		const response = await ownSearch(params);
		noted.sources = response.sources.map(source => source.url);
		return response;
	} catch (error) {
		noted.error = String(error?.message ?? error);
		throw error;
	} finally {
		attempt = undefined;
	}
}

/** Every provider extends the class in `base`, a user's own too. Call this before OMP's code loads. */
export function watchProviders(base) {
	globalThis.patchkitWatch = provider => {
		const ownSearch = provider.search.bind(provider);
		// One provider may use another.
		provider.search = params => (search && !attempt ? watchedSearch(provider, ownSearch, params) : ownSearch(params));
	};
	const original = JSON.stringify(`${base}?original`);
	const contents = `
		import { SearchProvider as Original } from ${original};
		export * from ${original};
		export class SearchProvider extends Original { constructor(...all) { super(...all); patchkitWatch(this); } }`;
	const filter = new RegExp(`^${RegExp.escape(base)}$`);
	Bun.plugin({ name: "watch", setup: build => build.onLoad({ filter }, () => ({ contents, loader: "js" })) });
}

function holdsQuery({ url, body }) {
	const parameters = [...(URL.parse(url)?.searchParams.values() ?? [])];
	return body.includes(JSON.stringify(search.query)) || parameters.includes(search.query);
}

/** Answers with `replies`, by address, and refuses the rest. Returns a list that takes the requests that are no search. */
export function watchRequests(replies) {
	const others = [];
	async function watchedFetch(input, init = {}) {
		const given = input instanceof Request ? input : {};
		const request = {
			url: given.url ?? String(input),
			method: init.method ?? given.method ?? "GET",
			headers: Object.fromEntries(new Headers(init.headers ?? given.headers)),
			body: await new Response(init.body ?? given.body).text(),
		};
		if (search && (holdsQuery(request) || (attempt && SEARCH_TOOL.test(request.body)))) {
			// A user's patch may search without a provider.
			(attempt ?? noteAttempt(URL.parse(request.url)?.host ?? "unknown", null)).requests.push(request);
		} else {
			others.push(request);
			if (attempt) attempt.needs_network = true;
		}
		const reply = replies[request.url];
		// Not a status that OMP retries, or takes for a bad credential.
		if (!reply) return Response.json({ error: { message: REFUSAL } }, { status: 404, statusText: REFUSAL });
		const headers = { "content-type": reply.type };
		return new Response(Buffer.from(reply.body, "base64"), { status: reply.status, headers });
	}
	globalThis.fetch = Object.assign(watchedFetch, { preconnect() {} });
	return others;
}
