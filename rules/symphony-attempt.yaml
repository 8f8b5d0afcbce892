# The phases of one attempt at an issue in OpenAI's Symphony.
# The states are from SPEC.md in openai/symphony. It has no table of edges, so every edge is our reading.
name: symphony-attempt
failure: [Failed, TimedOut, Stalled]
transitions:
  PreparingWorkspace: [BuildingPrompt]
  BuildingPrompt: [LaunchingAgentProcess]
  LaunchingAgentProcess: [InitializingSession]
  InitializingSession: [StreamingTurn]
  StreamingTurn: [StreamingTurn, Finishing]
  Finishing: [Succeeded]
  "*": [Failed, TimedOut, Stalled, CanceledByReconciliation]
states:
  StreamingTurn: {max_visits: 20}   # Symphony's default for max_turns
checks: {failed-run: warning}       # the lifecycle allows an attempt to fail
