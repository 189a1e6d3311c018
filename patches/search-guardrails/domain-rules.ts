/** Allowed and blocked domains: asked of the service, and enforced here because services may ignore them. */
import type { SearchResponse } from "../types";
import { checkList, Refusal, type Values } from "./checked-settings";
import { covered, hostOf } from "./domains";
import { GUARDRAIL_SETTINGS } from "./settings";

export interface DomainRules {
	/** Empty allows every domain. */
	allowed: string[];
	blocked: string[];
}

export interface DomainArguments {
	allowed_domains?: string[];
	blocked_domains?: string[];
}

/** Search engines limit a query's length, and a longer list would make them fail. */
const MOST_SITES_IN_QUERY = 5;
/** These providers' answers are the pages' own text, joined. */
const QUOTING_PROVIDERS = ["exa", "kimi"];
const ADDRESS = /https?:\/\/[^\s<>"'`()[\]{}|\u2018-\u201f\u3000-\u303f\uff00-\uffef]+(?<![.,;:!?*_])/gi;

/** A call can narrow the user's settings, and never widen them. */
export function domainRules(settings: Values<typeof GUARDRAIL_SETTINGS>, call: DomainArguments): DomainRules {
	const configured = settings["web_search.allowedDomains"];
	const asked = checkList("allowed_domains", call.allowed_domains, GUARDRAIL_SETTINGS["web_search.allowedDomains"]);
	const unwanted = checkList("blocked_domains", call.blocked_domains, GUARDRAIL_SETTINGS["web_search.blockedDomains"]);
	const blocked = [...settings["web_search.blockedDomains"], ...unwanted];

	const lists = [configured, asked].filter(list => list.length > 0);
	const allowed = [...new Set(lists.flat())].filter(
		domain => lists.every(list => covered(domain, list)) && !covered(domain, blocked),
	);
	if (lists.length > 0 && allowed.length === 0) {
		throw new Refusal(
			"No domain is left to search: each allowed one is blocked, or outside web_search.allowedDomains" +
				` (${configured.join(", ") || "not set"}).`,
		);
	}
	return { allowed, blocked };
}

/**
 * A search of the whole web would seldom return an allowed source, so the query names the sites.
 * From 17.1.2, OMP maps `site:` onto each service's own filter.
 */
export function withSites(query: string, { allowed }: DomainRules): string {
	if (allowed.length === 0 || allowed.length > MOST_SITES_IN_QUERY || /(?:^|[\s(])site:/i.test(query)) return query;
	return `${query} ${allowed.map(domain => `site:${domain}`).join(" OR ")}`;
}

/** Returns the same response if the rules find nothing to take out. */
export function enforce(response: SearchResponse, { allowed, blocked }: DomainRules): SearchResponse {
	if (allowed.length === 0 && blocked.length === 0) return response;
	const permitted = (address: string) => {
		const host = hostOf(address);
		return host !== undefined && !covered(host, blocked) && (allowed.length === 0 || covered(host, allowed));
	};

	const sources = response.sources.filter(source => permitted(source.url));
	const citations = response.citations?.filter(citation => permitted(citation.url));
	const dropped = sources.length < response.sources.length || citations?.length !== response.citations?.length;
	// With an allowed list, OMP's own `site:` filter may have dropped a quoted page already.
	const quotesDroppedPage = QUOTING_PROVIDERS.includes(response.provider) && (dropped || allowed.length > 0);
	const answer = quotesDroppedPage
		? undefined
		: response.answer?.replace(ADDRESS, address => (permitted(address) ? address : "[address removed]"));
	return dropped || answer !== response.answer ? { ...response, answer, sources, citations } : response;
}
