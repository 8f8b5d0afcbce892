"""Tools by which an agent ends its run. No model sees their result, so in the loop they are the answer."""

# OpenHands, Terminus and tau-bench. Unlike plumbing they stay steps at the `tools` level, since policies name them.
CLOSING_TOOLS = ("finish", "mark_task_complete", "transfer_to_human_agents")
