payer: actor
actors: { alice: }
steps:
  - { actor: alice, tokenCreate: { name: Gold, symbol: GLD } }
  - { actor: alice, topicCreate: {} }
