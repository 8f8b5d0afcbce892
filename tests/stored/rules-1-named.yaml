version: 1
let:
  limit: 50
remember:
  order: {from: find, by: args.order, value: result}
rules:
  within-limit:
    for: pay
    must: order[args.order].total <= limit
    message: The order is over the limit
  agreed:
    for: pay
    if: args.order > 0
    must: user.text ~ '(?i)\byes\b'
    ask: true
  found-first:
    for: pay
    requires: {state: find, same: args.order, latest: true, within: 1h}
