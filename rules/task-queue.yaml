# A shared queue: each task has one owner, and only the owner completes it.
# A policy. A claim that the queue refuses must be recorded as a failed step.
name: task-queue
states:
  claim_task: {once_per: args.task_id}
  complete_task:
    requires: {state: claim_task, same: [args.task_id, actor]}
    once_per: args.task_id
