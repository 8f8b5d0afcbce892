# The first clause of tau-retail alone. It reads no arguments, results or messages.
states:
  "*order*": {requires: find_user_id_by_*}
  get_user_details: {requires: find_user_id_by_*}
