# No personal data is collected before consent, or after it is withdrawn.
# A policy: whatever else the agent does is free.
name: consent
states:
  collect_*:
    requires: {state: record_consent, since: withdraw_consent}   # consent may be given again
