# Rules for the OTLP corpus that put every check on runs to work. Only the planted fault, a skipped check_income,
# breaks them. The corpus's model has no price, so the budget leaves out cost.
name: every-check
initial: verify_identity
final: [issue_decision, human_review]
failure: [declined]
transitions:
  verify_identity: [{to: pull_credit, by: [loan], when: "args.applicant >= 0"}]
  pull_credit: [{to: check_income, max: 1}]
  check_income: [run_risk_rules]
  run_risk_rules: [issue_decision]
  "*": [human_review, declined]
states:
  verify_identity: {max_visits: 1, fields: [args.applicant]}
  pull_credit:
    max_retries: 2
    on_error: [human_review]
    timeout: 5s
    followed_by: issue_decision
    never_after: issue_decision
  check_income: {max_silence: 10m, tools: [read_*]}
  run_risk_rules: {requires: check_income, exclusive: true}
  issue_decision:
    requires: {state: verify_identity, same: args.applicant}
    once_per: args.applicant
    when: "args.applicant = verify_identity.args.applicant"
    by: [loan]
  human_review: {independent_of: run_risk_rules}
limits: {steps: 20, retries: 3, duration: 5m, tokens: 50000}
