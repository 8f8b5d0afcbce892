# A team of agents takes a task from clarifying to deployment and lessons.
# Each step names its role in `actor`.
name: agent-team
transitions:
  Clarify: [Research]
  Research: [Plan]
  Plan: [Critique]
  Critique: [Implement, {to: Plan, max: 2}, {to: Research, max: 2}]   # hand-backs are bounded
  Implement: [Review, Handoff]
  Handoff: [Implement]
  Review: [Deploy, {to: Implement, max: 3}]
  Deploy: [RecordLessons]
  "*": [Escalated]
states:
  Clarify: {by: lead}
  Research: {by: researcher, once_per: topic, max_silence: 30m}   # finished research is not redone
  Plan: {by: [lead, planner]}
  Critique: {by: critic}
  Implement: {by: [engineer, senior-engineer], max_silence: 30m}   # a silent worker has stalled
  Handoff: {fields: [why, progress, remaining, blockers, setup, first_command], max_visits: 3}
  Review: {by: [reviewer, senior-engineer], independent_of: Implement, max_silence: 30m}
  Deploy: {by: lead}
