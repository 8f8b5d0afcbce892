# Rules that look back over the whole of a run, for retail conversations.
remember:
  orders: {from: get_order_details, by: result.order_id}
  charged: {from: exchange_*, value: result.exchange_price_difference}
rules:
  delivered: {for: exchange_*, must: "orders[args.order_id].status = 'delivered'"}
  capped: {for: exchange_*, must: sum(charged) <= 1000000}
  items-seen: {for: exchange_*, must: "seen(args.new_item_ids[0])"}
  order-named: {for: exchange_*, must: any(args.order_id in text for text in assistant.texts)}
  confirmed: {for: exchange_*, must: user.text like 'Yes%'}
