actors:
  ann: { fundHbar: 3 }
  ben: { fundHbar: 1 }
steps:
  - actor: ben
    batch:
      - { id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 5, keys: { supply: ben } } }
      - { id: board, actor: ann, topicCreate: {} }
      - { actor: ann, accountUpdate: { key: ecdsa } }
      - { actor: ann, transferHbar: { to: ben, hbar: 1 }, changes: { hbar: { ann: -1, ben: 1 } } }
  - actor: ben
    batch:
      - { actor: ben, tokenMint: { token: gold, amount: 1 } }
      - { actor: ann, topicSubmit: { topic: board, message: minted } }
    changes: { gold: { ann: 1 }, hbar: { ann: 0 } }
  - actor: ben
    batch:
      - { actor: ann, topicSubmit: { topic: board, message: undone } }
      - { actor: ann, transferHbar: { to: ben, hbar: 1 }, signers: [ben], expect: INVALID_SIGNATURE }
      - { actor: ben, tokenMint: { token: gold, amount: 1 } }
    changes: { hbar: { ann: 0 } }
  - actor: ben
    batch: [{ actor: ann, transferHbar: { to: ben, hbar: 1 } }]
    signers: []
    expect: INVALID_SIGNATURE
assert:
  - topicCount: { topic: board, equals: 1 }
  - tokenSupply: { token: gold, equals: 6 }
  - accountHbar: { actor: ben, equals: 2 }
