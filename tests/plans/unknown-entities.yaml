actors: { alice: }
steps:
  - { actor: alice, transferHbar: { to: 0.0.4444, hbar: 1 }, expect: INVALID_ACCOUNT_ID }
assert:
  - tokenBalance: { actor: alice, token: 0.0.4445, equals: 0 }
  - topicMessage: { topic: 0.0.4446, contains: anything, absent: true }
