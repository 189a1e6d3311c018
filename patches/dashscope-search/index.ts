/** Alibaba's DashScope as a kind of gateway. `codex-byok` chooses the models.yml entry and sends its credentials. */
import type { Settings } from "../../../config/settings";
import type { SearchParams } from "../providers/base";
import { type Connection, postToGateway, postToResponses, responsesUrl } from "../providers/codex-gateway";
import type { SearchResponse } from "../types";
import { hostOf } from "./domains";
import { type Options, readOptions } from "./options";
import { failure, type Reply, readCompletion, readResponses, reportedFailure, WrongAddress } from "./replies";
import { chatRequest, type DashScopeRequest, nativeRequest, responsesBody } from "./requests";

/** The shared hosts (dashscope, dashscope-intl, ...) and each workspace's own. */
const DASHSCOPE_HOST = /(?:^|\.)(?:dashscope(?:-[a-z]+)?|maas)\.aliyuncs\.com$/;
/** For the releases that have no search timeout of their own. */
const DEFAULT_TIMEOUT_MS = 300_000;

type Params = SearchParams & { timeoutMs?: number; settings?: Settings };

/** Returns nothing for any other gateway. */
export async function searchDashScope(
	connection: Connection,
	params: Params,
): Promise<Omit<SearchResponse, "provider"> | undefined> {
	const options = await readOptions(params.settings);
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

async function accepted(sent: Promise<Response>): Promise<Response> {
	const response = await sent;
	if (response.ok) return response;
	throw reportedFailure(await response.text(), response.status);
}

async function ask(connection: Connection, options: Options, params: Params): Promise<Reply> {
	const timeout = AbortSignal.timeout(params.timeoutMs ?? DEFAULT_TIMEOUT_MS);
	const signal = params.signal ? AbortSignal.any([params.signal, timeout]) : timeout;
	if (options["dashscope.protocol"] === "responses") {
		const body = responsesBody(connection, options, params);
		return readResponses(await accepted(postToResponses(connection, body, { signal })));
	}

	const subject = [responsesUrl(connection), connection.id, options, params] as const;
	const complete = async ({ url, body }: DashScopeRequest, extra?: Record<string, string>) => {
		const headers = { ...connection.headers, ...extra };
		return readCompletion(await accepted(postToGateway({ ...connection, headers }, url, body, { signal })));
	};
	if (options["dashscope.protocol"] === "chat") return complete(chatRequest(...subject));

	const native = (kind: "text" | "multimodal") =>
		complete(nativeRequest(...subject, kind), { "X-DashScope-SSE": "enable" });
	// Nothing in models.yml tells which address a model lives at.
	return native("text").catch(error => {
		if (error instanceof WrongAddress) return native("multimodal");
		throw error;
	});
}
