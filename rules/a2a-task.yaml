# The states of a task in the Agent2Agent (A2A) protocol.
# a2a.proto says which states interrupt a task and which end it, but gives no edges: all are our reading.
name: a2a-task
initial: TASK_STATE_*   # a client may first see a task in any state
failure: TASK_STATE_FAILED
transitions:
  TASK_STATE_SUBMITTED: &onward
    - TASK_STATE_WORKING
    - TASK_STATE_INPUT_REQUIRED
    - TASK_STATE_AUTH_REQUIRED
    - TASK_STATE_COMPLETED
    - TASK_STATE_FAILED
    - TASK_STATE_CANCELED
    - TASK_STATE_REJECTED   # also after work has begun
  TASK_STATE_WORKING: *onward
  TASK_STATE_INPUT_REQUIRED: *onward
  TASK_STATE_AUTH_REQUIRED: *onward
trace: {repeats: merge}         # polling reports a state many times
checks: {failed-run: warning}   # the protocol allows a task to fail
