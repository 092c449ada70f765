name: allowances
description: A subscription service takes what it has been allowed to, and no more.
actors:
  customer: { fundHbar: 10 }
  service: { fundHbar: 2 }
  vault: { fundHbar: 0, maxAutoAssociations: -1 }
steps:
  - actor: service
    transferHbar: { from: customer, to: vault, hbar: 1 }
    expect: SPENDER_DOES_NOT_HAVE_ALLOWANCE
  - { actor: customer, approve: { spender: service, hbar: 5 } }
  # The customer does not sign, and the service pays the network fee.
  - actor: service
    transferHbar: { from: customer, to: vault, hbar: 3 }
    changes: { hbar: { customer: -3, vault: 3 } }
  - actor: service
    transferHbar: { from: customer, to: vault, hbar: 3 }
    expect: AMOUNT_EXCEEDS_ALLOWANCE

  - { id: credit, actor: customer, tokenCreate: { name: Credit, symbol: CR, initialSupply: 100 } }
  - { actor: customer, approve: { spender: service, token: credit, amount: 30 } }
  - { actor: service, transferToken: { from: customer, to: vault, token: credit, amount: 10 } }
  - assert:
      - allowance: { actor: customer, spender: service, token: credit, equals: 20 }
  - { actor: customer, approve: { spender: service, token: credit, amount: 0 } }
  - actor: service
    transferToken: { from: customer, to: vault, token: credit, amount: 1 }
    expect: SPENDER_DOES_NOT_HAVE_ALLOWANCE
assert:
  - allowance: { actor: customer, spender: service, equals: 2 }
  - allowance: { actor: customer, spender: service, token: credit, equals: 0 }
  - accountHbar: { actor: customer, equals: 7 }
  - tokenBalance: { actor: vault, token: credit, equals: 10 }
