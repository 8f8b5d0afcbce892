# How OpenAI's Symphony claims an issue, runs it, retries it and lets it go.
# The states are from SPEC.md in openai/symphony. It has no table of edges, so every edge is our reading.
# Its state Claimed means Running or RetryQueued. For the phases inside Running, see symphony-attempt.
name: symphony
transitions:
  Unclaimed: [Running]
  Running: [RetryQueued, Released]                # a worker that exits queues a retry, even after success
  RetryQueued: [Running, RetryQueued, Released]   # it queues again when no slot is free
states:
  Running: {on_error: [RetryQueued, Released]}
