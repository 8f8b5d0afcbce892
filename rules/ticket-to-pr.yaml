# A coding agent turns a ticket into a pull request, with a person's approval.
name: ticket-to-pr
transitions:
  ReadingTicket: [IdentifyingService]
  IdentifyingService: [RetrievingCode]
  RetrievingCode: [Analyzing]
  Analyzing: [Generating, RetrievingCode]     # not sure yet: fetch more code
  Generating: [AwaitingApproval]
  AwaitingApproval: [CreatingPR, Generating]  # rejected: try again
states:
  CreatingPR:
    once_per: ticket
    # Record `services`, the number that the change touches. More than one needs a name in `signed_off_by`.
    when: services is null or services <= 1 or signed_off_by is not null
