actors:
  ann: { fundHbar: 3 }
  ben: { fundHbar: 1, key: ed25519 }
  cat: { fundHbar: 1 }
steps:
  - { id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 9, keys: { supply: ben, pause: cat, wipe: cat } } }
  # A new key of its own. The token keeps the old one, which still signs by default.
  - { actor: ann, accountUpdate: { key: ed25519, memo: rotated } }
  - { actor: ann, transferHbar: { to: ben, hbar: 0.5 }, signers: [ann] }
  - { actor: ann, tokenUpdate: { token: gold, name: Gilt }, signers: [ann], expect: INVALID_SIGNATURE }
  - { actor: ann, tokenUpdate: { token: gold, name: Gilt } }
  # Another actor's key. Its own no longer opens the account.
  - { actor: ann, accountUpdate: { key: ben }, signers: [ann], expect: INVALID_SIGNATURE }
  - { actor: ann, accountUpdate: { key: ben } }
  - { actor: ann, transferHbar: { to: ben, hbar: 0.5 }, signers: [ann], expect: INVALID_SIGNATURE }
  - { actor: ann, transferHbar: { to: ben, hbar: 0.5 }, signers: [ben] }
  - { actor: ann, transferHbar: { to: ben, hbar: 0.5 }, payer: ann }
  - { actor: cat, accountUpdate: { key: { threshold: 2, of: [ann, ben] }, receiverSigRequired: true } }
  - { actor: cat, transferHbar: { to: ben, hbar: 0.5 }, signers: [ben], expect: INVALID_SIGNATURE }
  - { actor: ben, transferHbar: { to: cat, hbar: 0.5 }, signers: [ben], expect: INVALID_SIGNATURE }
  - { actor: ben, transferHbar: { to: cat, hbar: 0.5 } }

  - { actor: ben, tokenMint: { token: gold, amount: 1 } }
  - { actor: ann, tokenUpdate: { token: gold, keys: { supply: cat, wipe: none } } }
  - { actor: ben, tokenBurn: { token: gold, amount: 2 }, expect: INVALID_SIGNATURE }
  - { actor: cat, tokenBurn: { token: gold, amount: 2 } }
  - { actor: cat, tokenWipe: { token: gold, account: ben, amount: 1 }, expect: TOKEN_HAS_NO_WIPE_KEY }
  - { actor: ben, accountUpdate: { maxAutoAssociations: 1 } }
  - { actor: ann, tokenUpdate: { token: gold, treasury: ben }, changes: { gold: { ann: -8, ben: 8 } } }
  - { actor: ann, tokenDissociate: { token: gold } }
  - { actor: cat, tokenPause: { token: gold } }
  - { actor: cat, tokenUnpause: { token: gold } }
  - { actor: ann, tokenDelete: { token: gold } }
  - { id: fixed, actor: ann, tokenCreate: { name: Fixed, symbol: F, keys: { admin: none, supply: none } } }
  - { actor: ann, tokenDelete: { token: fixed }, expect: TOKEN_IS_IMMUTABLE }

  - { id: board, actor: ben, topicCreate: { adminKey: cat, submitKey: cat } }
  - { actor: cat, topicUpdate: { topic: board, memo: open, submitKey: none, adminKey: none } }
  - { actor: ben, topicSubmit: { topic: board, message: anybody } }
  - { actor: ben, topicDelete: { topic: board }, expect: UNAUTHORIZED }
assert:
  - tokenState: { token: gold, deleted: true, paused: false, treasury: ben }
  - tokenRelation: { actor: ann, token: gold, associated: false }
  - accountHbar: { actor: cat, equals: 1.5 }
