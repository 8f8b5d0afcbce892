# A coding agent that turns a ticket into a pull request, with a person's approval.
name: ticket-to-pr
transitions:
  ReadingTicket: [IdentifyingService]
  IdentifyingService: [RetrievingCode]
  RetrievingCode: [Analyzing]
  Analyzing: [Generating, RetrievingCode]     # not sure yet: fetch more code
  Generating: [AwaitingApproval]
  AwaitingApproval: [CreatingPR, Generating]  # rejected: try again
