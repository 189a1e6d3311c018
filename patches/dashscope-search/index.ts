/** Alibaba's DashScope as a kind of gateway. `codex-byok` chooses the models.yml entry and sends its credentials. */
import type { SearchParams } from "../providers/base";
import { type Connection, postToGateway, responsesUrl } from "../providers/codex-gateway";
import type { SearchResponse } from "../types";
import { hostOf } from "./domains";
import { type Options, readOptions } from "./options";
import { failure, type Reply, readCompletion, readResponses } from "./replies";
import { chatRequest, type DashScopeRequest, nativeRequest, responsesRequest } from "./requests";

/** The shared hosts (dashscope, dashscope-intl, ...) and each workspace's own. */
const DASHSCOPE_HOST = /(?:^|\.)(?:dashscope(?:-[a-z]+)?|maas)\.aliyuncs\.com$/;
/** For the releases that have no search timeout of their own. */
const DEFAULT_TIMEOUT_MS = 300_000;

type Params = SearchParams & { timeoutMs?: number };

/** Returns nothing for any other gateway. */
export async function searchDashScope(
	connection: Connection,
	params: Params,
): Promise<Omit<SearchResponse, "provider"> | undefined> {
	const options = await readOptions();
	const listed = options["dashscope.gateways"].includes(connection.provider);
	if (!listed && !DASHSCOPE_HOST.test(hostOf(connection.baseUrl) ?? "")) return undefined;

	const { answer, sources, searched } = await ask(connection, options, params);
	if (!answer.trim() && sources.length === 0) throw failure("returned an empty reply.");
	// Chat Completions gives no sign of a search, so there its absence proves nothing.
	if (!searched && options["dashscope.forcedSearch"] && options["dashscope.protocol"] !== "chat") {
		throw failure("answered from memory, without search results (dashscope.forcedSearch).");
	}
	return { answer, sources, model: connection.id };
}

async function ask(connection: Connection, options: Options, params: Params): Promise<Reply> {
	const timeout = AbortSignal.timeout(params.timeoutMs ?? DEFAULT_TIMEOUT_MS);
	const signal = params.signal ? AbortSignal.any([params.signal, timeout]) : timeout;
	const send = async ({ url, body }: DashScopeRequest, extra?: Record<string, string>) => {
		const headers = { ...connection.headers, ...extra };
		const response = await postToGateway({ ...connection, headers }, url, body, { signal });
		if (response.ok) return response;
		throw failure(`API error (${response.status}): ${await response.text()}`, response.status);
	};

	const subject = [responsesUrl(connection.baseUrl), connection.id, options, params] as const;
	if (options["dashscope.protocol"] === "responses") return readResponses(await send(responsesRequest(...subject)));
	if (options["dashscope.protocol"] === "chat") return readCompletion(await send(chatRequest(...subject)));

	const native = async (kind: "text" | "multimodal") =>
		readCompletion(await send(nativeRequest(...subject, kind), { "X-DashScope-SSE": "enable" }));
	// Nothing in models.yml tells which address a model lives at. This is DashScope's answer at the wrong one.
	return native("text").catch(error => {
		if (error instanceof Error && error.message.includes("url error")) return native("multimodal");
		throw error;
	});
}
