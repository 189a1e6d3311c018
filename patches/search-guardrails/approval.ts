/** `tools.approval.web_search`, for the releases before 15.5.0, which have no approvals of their own. */
import type { AgentToolContext } from "@oh-my-pi/pi-agent-core";
import { Refusal, readSettings } from "./checked-settings";
import { APPROVAL_SETTINGS } from "./settings";

/** OMP shows one dialog at a time, while the searches of a turn start together. */
let lastDialog: Promise<unknown> = Promise.resolve();

export async function requireApproval(query: string, context: AgentToolContext | undefined): Promise<void> {
	const policy = (await readSettings(APPROVAL_SETTINGS))["tools.approval.web_search"];
	if (policy === "allow") return;
	if (policy === "deny") throw new Refusal("Web search is denied by tools.approval.web_search.");
	const ui = context?.hasUI ? context.ui : undefined;
	if (!ui) throw new Refusal("Web search needs approval (tools.approval.web_search), and there is no UI to ask in.");

	const dialog = lastDialog.then(() => ui.confirm("Allow this web search?", query));
	lastDialog = dialog.catch(() => {});
	if (!(await dialog)) throw new Refusal("The user did not approve this web search.");
}
