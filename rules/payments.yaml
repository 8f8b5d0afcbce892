# Free-form talk around strict steps that move money.
# A policy: only the tools named here are held to an order.
name: payments
states:
  send_payment:
    requires:
      - verify_identity
      - {state: confirm_payment, same: [args.payment_id, args.amount, args.payee]}   # exactly what was confirmed
    once_per: args.payment_id
    followed_by: {state: send_receipt, same: args.payment_id}
    when: args.amount > 0
    max_retries: 1
  issue_refund:
    requires: verify_identity
    once_per: args.payment_id
