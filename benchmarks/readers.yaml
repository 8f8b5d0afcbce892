# Rules for the corpora of make_export.py. The planted fault is an `escalate` in the place of a run's last call.
name: readers
initial: [verify_identity, find_user_id_by_email, Glob]
final: [issue_decision, transfer_to_human_agents, TodoWrite, escalate]
transitions:
  verify_identity: [pull_credit, escalate]
  pull_credit: [run_risk_rules]
  run_risk_rules: [issue_decision]
  find_user_id_by_email: [get_user_details]
  get_user_details: [get_order_details]
  get_order_details: [get_product_details]
  get_product_details: [exchange_delivered_order_items]
  exchange_delivered_order_items: [get_order_details, transfer_to_human_agents]
  Glob: [Read]
  Read: [Edit]
  Edit: [Bash]
  Bash: [Read, TodoWrite]
