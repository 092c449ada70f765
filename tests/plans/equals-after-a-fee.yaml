actors: { alice: }
steps:
  - { id: board, actor: alice, topicCreate: {} }
  - { actor: alice, topicSubmit: { topic: board, message: hello } }
assert:
  - accountHbar: { actor: alice, equals: 5 }
