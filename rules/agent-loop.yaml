# The reason-act loop of any tool-calling agent.
# tracekit derives these states from model and tool calls, so the agent need not log them.
name: agent-loop
transitions:
  Idle: [Reasoning]
  Reasoning: [Action, Completion, Failed]
  Action: [Waiting, Failed]      # a tool was asked for, so it must run
  Waiting: [Reasoning, Failed]   # the model must see the result
  Failed: [Reasoning]
states:
  Failed: {max_retries: 2}
