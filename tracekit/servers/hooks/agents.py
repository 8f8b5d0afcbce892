"""The agents that have hooks."""

from collections.abc import Mapping

from tracekit.servers.hooks import outcomes
from tracekit.servers.hooks.protocol import AgentProtocol, EventKind, SettingsLayout, Wording


def _permission(decision: str) -> Wording:
    def worded(reason: str) -> Mapping[str, object]:
        keys = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": keys}

    return worded


def _decision(decision: str) -> Wording:
    return lambda reason: {"decision": decision, "reason": reason}


_CLAUDE_CODE = AgentProtocol(
    name="claude-code",
    events={
        "PreToolUse": EventKind.CALL,
        "PostToolUse": EventKind.RESULT,
        "PostToolUseFailure": EventKind.FAILURE,
        "PermissionDenied": EventKind.DENIAL,
        "UserPromptSubmit": EventKind.PROMPT,
        "Stop": EventKind.STOP,
        "SubagentStop": EventKind.LEAVE,
    },
    outcome=outcomes.of_claude_code,
    deny=_permission("deny"),
    ask=_permission("ask"),
    refuse_stop=_decision("block"),
    is_from_person=lambda payload: (
        payload.get("source") in (None, "user", "sdk")
        and not str(payload.get("prompt")).startswith("<task-notification>")
    ),
    also_run_by=("cursor",),
    settings=SettingsLayout(
        file=".claude/settings.json",
        options={"type": "command", "timeout": 60},
        fail_closed={"onFailure": "block"},
        next_step="Start Claude Code again in this folder; `/hooks` lists the hook.",
    ),
)
_CODEX = AgentProtocol(
    name="codex",
    events={
        "PreToolUse": EventKind.CALL,
        "PostToolUse": EventKind.RESULT,
        "UserPromptSubmit": EventKind.PROMPT,
        "Stop": EventKind.STOP,
        "SubagentStop": EventKind.LEAVE,
    },
    outcome=outcomes.of_codex,
    deny=_permission("deny"),
    refuse_stop=_decision("block"),
    settings=SettingsLayout(
        file=".codex/hooks.json",
        options={"type": "command", "timeout": 60},
        next_step="Codex skips a new or changed hook until you trust it: start Codex in this folder, and use `/hooks`.",
    ),
)
_GEMINI = AgentProtocol(
    name="gemini",
    events={
        "BeforeTool": EventKind.CALL,
        "AfterTool": EventKind.RESULT,
        "BeforeAgent": EventKind.PROMPT,
        "AfterAgent": EventKind.STOP,
    },
    outcome=outcomes.of_gemini,
    deny=_decision("deny"),
    refuse_stop=_decision("deny"),
    answer_key="prompt_response",
    settings=SettingsLayout(
        file=".gemini/settings.json",
        options={"type": "command", "timeout": 60_000},
        next_step="Gemini CLI runs a project's hooks only in a trusted folder: start it here, and trust the folder.",
    ),
)
_CURSOR = AgentProtocol(
    name="cursor",
    events={
        "preToolUse": EventKind.CALL,
        "postToolUse": EventKind.RESULT,
        "postToolUseFailure": EventKind.FAILURE,
        "beforeSubmitPrompt": EventKind.PROMPT,
        "afterAgentResponse": EventKind.ANSWER,
        "stop": EventKind.STOP,
    },
    outcome=outcomes.of_cursor,
    deny=lambda reason: {"permission": "deny", "agent_message": reason, "user_message": reason},
    refuse_stop=lambda reason: {"followup_message": reason},
    tell_person=None,
    no_decision="{}",  # Cursor blocks on output that is not JSON.
    session_key="conversation_id",
    answer_key="text",
    may_go_on=lambda payload: payload.get("status") not in ("aborted", "error"),
    settings=SettingsLayout(
        file=".cursor/hooks.json",
        options={"timeout": 60},
        fail_closed={"failClosed": True},
        is_grouped=False,
        preamble={"version": 1},
        next_step="Cursor runs a project's hooks only in a trusted workspace: open this folder, and trust it.",
    ),
)
_PI = AgentProtocol(
    name="pi",
    events={
        "tool_call": EventKind.CALL,
        "tool_result": EventKind.RESULT,
        "input": EventKind.PROMPT,
        "message_end": EventKind.ANSWER,
        "agent_before_settle": EventKind.STOP,
    },
    outcome=outcomes.of_pi,
    script_tools=("codemode",),
    deny=_decision("deny"),
    ask=_decision("ask"),
    refuse_stop=_decision("deny"),
    is_from_person=lambda payload: payload.get("source") != "extension",
    may_go_on=lambda payload: payload.get("status") not in ("aborted", "error"),
    settings=SettingsLayout(
        file=".pi/extensions/tracekit.js",
        template="pi.js",
        next_step="Pi loads a project's extensions only once you trust the project: start it here, and trust it.",
    ),
)
AGENTS = {agent.name: agent for agent in (_CLAUDE_CODE, _CODEX, _GEMINI, _CURSOR, _PI)}
