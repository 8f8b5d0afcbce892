transitions:
  "*": [escalate, crashed]
