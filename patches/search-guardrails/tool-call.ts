/** Wraps the step that OMP puts around every tool. OMP loads this file at start, so it imports little. */
import { AsyncLocalStorage } from "node:async_hooks";
import type { AgentToolContext, AgentToolResult } from "@oh-my-pi/pi-agent-core";
import { keepNoticeLast } from "./notice";

const running = new AsyncLocalStorage<AgentToolContext | undefined>();

/** The context of the `web_search` call that is running. OMP does not hand it down to the provider chain. */
export function runningContext(): AgentToolContext | undefined {
	return running.getStore();
}

export function guardToolCall<Tool extends { name: string }, Args extends unknown[]>(
	execute: (this: Tool, ...args: Args) => Promise<AgentToolResult>,
) {
	return function (this: Tool, ...args: Args): Promise<AgentToolResult> {
		if (this.name !== "web_search") return execute.apply(this, args);
		const [_toolCallId, _params, _signal, _onUpdate, context] = args;
		return running.run(context as AgentToolContext | undefined, () => execute.apply(this, args)).then(keepNoticeLast);
	};
}
