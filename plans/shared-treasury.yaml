name: shared treasury
description: An account with a 2-of-3 key pays only when two of its members sign.
actors:
  ann: { fundHbar: 0 }
  ben: { fundHbar: 0, key: ed25519 }
  cat: { fundHbar: 0 }
  vault: { fundHbar: 8, key: { threshold: 2, of: [ann, ben, cat] } }
  supplier: { fundHbar: 0, receiverSigRequired: true }
steps:
  - actor: vault
    transferHbar: { to: supplier, hbar: 3 }
    signers: [ann, supplier]
    expect: INVALID_SIGNATURE
  - actor: vault
    transferHbar: { to: supplier, hbar: 3 }
    signers: [ann, ben]
    expect: INVALID_SIGNATURE # the supplier signs for what it receives
  - assert:
      - accountHbar: { actor: vault, equals: 8 }
  - actor: vault
    transferHbar: { to: supplier, hbar: 3 }
    signers: [ann, ben, supplier]
    memo: invoice 17
    changes: { hbar: { vault: -3, supplier: 3 } }
  - actor: vault
    transferHbar: { to: supplier, hbar: 5.00000001 }
    expect: INSUFFICIENT_ACCOUNT_BALANCE
assert:
  - accountHbar: { actor: vault, equals: 5 }
  - accountHbar: { actor: supplier, equals: 3 }
