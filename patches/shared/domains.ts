/** Domains as people write them, and the addresses that they cover. */

/** The host in lower case and punycode, without the final dot that names the same host. */
export function hostOf(address: string): string | undefined {
	return (URL.canParse(address) && new URL(address).hostname.replace(/\.+$/, "")) || undefined;
}

/** Also takes `https://example.com/`, `*.example.com` and `.example.com`. */
export function parseDomain(text: string): { domain: string; path: string } | undefined {
	const match = /^(?:https?:\/\/)?(?:\*?\.)?([^\s/\\:@?#]+)(\/\S*)?$/i.exec(text);
	const domain = match && hostOf(`https://${match[1]}`);
	if (!match || !domain || !/^[\w-]+(\.[\w-]+)*$/.test(domain)) return undefined;
	return { domain, path: (match[2] ?? "").replace(/\/+$/, "") };
}

/** A domain covers itself and its subdomains. */
export function covered(host: string, domains: readonly string[]): boolean {
	return domains.some(domain => host === domain || host.endsWith(`.${domain}`));
}
