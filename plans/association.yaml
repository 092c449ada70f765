name: association
description: The three ways to come by a token, and what happens without one of them.
actors:
  issuer: { fundHbar: 0 }
  careful: { fundHbar: 0 }
  open: { fundHbar: 0, maxAutoAssociations: 1 }
  late: { fundHbar: 0, key: ed25519 }
steps:
  - { id: points, actor: issuer, tokenCreate: { name: Points, symbol: PTS, decimals: 2, initialSupply: 10000 } }
  - { id: stamps, actor: issuer, tokenCreate: { name: Stamps, symbol: STP, initialSupply: 10 } }

  # By associating first.
  - actor: issuer
    transferToken: { token: points, to: careful, amount: 100 }
    expect: TOKEN_NOT_ASSOCIATED_TO_ACCOUNT
  - { actor: careful, tokenAssociate: { token: points } }
  - actor: issuer
    transferToken: { token: points, to: careful, amount: 100 }
    changes: { points: { issuer: -100, careful: 100 } }

  # Through an automatic slot, while there is one.
  - { actor: issuer, transferToken: { token: points, to: open, amount: 200 } }
  - actor: issuer
    transferToken: { token: stamps, to: open, amount: 1 }
    expect: NO_REMAINING_AUTOMATIC_ASSOCIATIONS

  # By claiming an airdrop. Until then the sender keeps the tokens.
  - { actor: issuer, tokenAirdrop: { token: points, to: late, amount: 300 } }
  - assert:
      - tokenBalance: { actor: late, token: points, equals: 0 }
      - tokenBalance: { actor: issuer, token: points, equals: 9700 }
  - { actor: late, tokenClaim: { token: points } }
  - { actor: late, tokenClaim: { token: points }, expect: INVALID_PENDING_AIRDROP_ID }
assert:
  - tokenBalance: { actor: careful, token: points, equals: 100 }
  - tokenBalance: { actor: open, token: points, equals: 200 }
  - tokenBalance: { actor: late, token: points, equals: 300 }
  - tokenBalance: { actor: issuer, token: points, equals: 9400 }
