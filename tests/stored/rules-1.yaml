version: 1
name: stored
extends: rules-1-base.yaml
initial: plan
final: [ship, escalate]
failure: [crashed]
transitions:
  plan: [Research]
  Research: [write]
  write: [Checks]
  Checks: [review]
  review:
    - {to: ship, on: approved, by: [owner], when: "args.size <= 10"}
    - {to: write, on: rejected, max: 1}
states:
  plan: {max_visits: 1, fields: [args.goal], max_silence: 1h}
  Research: {any_of: [search_*, read]}
  Checks: {all_of: [test, lint]}
  test: {match: "name = 'shell' and args.command ~ 'pytest'", max_retries: 1, timeout: 5s, on_error: [write]}
  write:
    tools: [open, save]
    machine: rules-1-inner.json
    requires: {state: [read], same: args.path}
    never_after: ship
    followed_by: review
  review: {by: [owner, helper], independent_of: write, exclusive: true}
  ship: {requires: {state: test, since: write}, once_per: args.ticket, when: "args.size > 0"}
limits: {steps: 20, retries: 3, duration: 2h, tokens: 1000, cost: 2.50}
trace:
  level: nodes
  run: job
  ignore: [log_*]
  rename: {PLAN: plan}
  repeats: merge
  fields: {time: when}
  time_format: "%d/%m/%Y %H:%M:%S"
  error_when: "result like 'Error%'"
  edge: 1s
checks: {unknown-state: warning}
gate: {min_runs: 2, max_rate: {failed-run: 50%}, min_coverage: 50%, confidence: 95%}
