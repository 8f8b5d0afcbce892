# A loan decision: five checks in order, and a way out to a person from anywhere.
name: loan
transitions:
  verify_identity: [pull_credit]
  pull_credit: [check_income]
  check_income: [run_risk_rules]
  run_risk_rules: [issue_decision]
  "*": [human_review]
states:
  pull_credit: {max_retries: 2}
