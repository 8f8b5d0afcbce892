# A draft is sent only once it is approved; a rejection returns it to drafting.
# The step after AwaitingApproval carries the decision in its `event` field.
name: approval
transitions:
  Drafting: [AwaitingApproval]
  AwaitingApproval:
    - {to: Sending, on: approved}
    - {to: Drafting, on: rejected, max: 3}
states:
  Sending: {max_retries: 2}
