# The phases of a mission in the Pi extension itisbryan/pi-missions.
# Both orders of phases are published. That a phase may be skipped is too, but allowing
# none to be is our reading: add an edge round each phase that your missions may skip.
name: pi-missions
initial: [Architect, Plan]
transitions:
  Architect: [Review]
  Review: [Implement]
  Implement: [Test]
  Test: [Audit]
  Audit: [Verify]
  Plan: [Build]   # the short mission
  Build: [Verify]
trace: {repeats: merge}   # a phase may be saved more than once
