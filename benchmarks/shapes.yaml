# Rules for the corpora of make_shape.py.
name: shapes
initial: [plan, done]
transitions:
  plan: [work]
  work: [merge]
  merge: [plan, done]
