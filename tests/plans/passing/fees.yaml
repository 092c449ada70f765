actors:
  issuer: { fundHbar: 0 }
  taker: { fundHbar: 0, receiverSigRequired: true }
  ann: { fundHbar: 5, maxAutoAssociations: -1 }
  ben: { fundHbar: 0, maxAutoAssociations: -1 }
steps:
  - id: coin
    actor: issuer
    tokenCreate:
      name: Coin
      symbol: C
      initialSupply: 10000
      keys: { feeSchedule: taker }
      customFees:
        - fixed: { hbar: 0.25, collector: taker }
        - fixed: { token: coin, amount: 3 }
        - fractional: { numerator: 1, denominator: 10, min: 1, max: 50, collector: taker }
  - { actor: issuer, transferToken: { token: coin, to: ann, amount: 5000 }, changes: { coin: { issuer: -5000, ann: 5000 }, hbar: { taker: 0 } } }
  - actor: ann
    transferToken: { token: coin, to: ben, amount: 100 }
    changes: { coin: { ann: -103, ben: 90, taker: 10, issuer: 3 }, hbar: { ann: -0.25, taker: 0.25 } }
  - { actor: ben, transferToken: { token: coin, to: ann, amount: 10 }, expect: INSUFFICIENT_SENDER_ACCOUNT_BALANCE_FOR_CUSTOM_FEE }
  - actor: taker
    tokenFeeScheduleUpdate:
      token: coin
      customFees: [{ fractional: { numerator: 1, denominator: 2, max: 50, netOfTransfers: true, collector: taker } }]
  - { actor: ann, transferToken: { token: coin, to: ben, amount: 1000 }, changes: { coin: { ann: -1050, ben: 1000, taker: 50 } } }

  - { id: paid, actor: issuer, topicCreate: { adminKey: issuer, customFees: [{ fixed: { hbar: 1 } }] } }
  - { actor: ann, topicSubmit: { topic: paid, message: hello }, changes: { hbar: { ann: -1, issuer: 1 } } }
  - { actor: issuer, topicUpdate: { topic: paid, customFees: [] } }
  - { actor: ann, topicSubmit: { topic: paid, message: free }, changes: { hbar: { ann: 0 } } }
assert:
  - tokenSupply: { token: coin, equals: 10000 }
  - accountHbar: { actor: taker, equals: 0.25 }
