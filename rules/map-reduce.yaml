# A webhook, a fan-out of any width, and one aggregate after all branches end.
# Steps need an end or a duration, or branches cannot be seen to overlap.
name: map-reduce
transitions:
  Webhook: [Split]
  Split: [Map]
  Map: [Map, Aggregate]   # branches may run at once, or queue behind each other
states:
  Aggregate: {exclusive: true}   # no branch is still running
