actors: { alice: }
steps:
  - { actor: alice, tokenAssociate: { token: gold } }
  - { id: gold, actor: alice, tokenCreate: { name: Gold, symbol: GLD } }
