# Work is accepted only with evidence, and after the work that it depends on.
# A policy. Put your own checkpoints in place of these four.
name: checkpoints
final: accept_release
states:
  accept_*: {fields: evidence}
  accept_api: {requires: accept_schema}
  accept_ui: {requires: accept_schema}
  accept_release: {requires: [accept_api, accept_ui]}
