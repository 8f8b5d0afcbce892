# Every step reads the user's latest message.
rules:
  asked: {must: user.text like 'Please%'}
