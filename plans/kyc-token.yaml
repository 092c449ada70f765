name: kyc-token
description: A regulated share. A compliance officer decides who may hold it, and can freeze, claw back and halt.
actors:
  issuer: { fundHbar: 0 }
  compliance: { fundHbar: 0, key: ed25519 }
  investor: { fundHbar: 10 }
steps:
  - id: share
    actor: issuer
    tokenCreate:
      name: Share
      symbol: SHR
      initialSupply: 500
      maxSupply: 1000
      keys: { kyc: compliance, freeze: compliance, wipe: compliance, pause: compliance }
  - { actor: investor, tokenAssociate: { token: share } }
  - actor: issuer
    transferToken: { token: share, to: investor, amount: 20 }
    expect: ACCOUNT_KYC_NOT_GRANTED_FOR_TOKEN

  # The issuer cannot approve its own investors.
  - actor: issuer
    tokenGrantKyc: { token: share, account: investor }
    signers: [issuer]
    expect: INVALID_SIGNATURE
  - { actor: compliance, tokenGrantKyc: { token: share, account: investor } }
  - actor: investor
    transfer:
      - { from: investor, to: issuer, hbar: 2.5 }
      - { from: issuer, to: investor, token: share, amount: 20 }
    changes: { hbar: { investor: -2.5, issuer: 2.5 }, share: { investor: 20, issuer: -20 } }

  - { actor: compliance, tokenFreeze: { token: share, account: investor } }
  - actor: investor
    transferToken: { token: share, to: issuer, amount: 1 }
    expect: ACCOUNT_FROZEN_FOR_TOKEN
  - { actor: compliance, tokenUnfreeze: { token: share, account: investor } }
  - { actor: compliance, tokenWipe: { token: share, account: investor, amount: 5 } }
  - { actor: issuer, tokenMint: { token: share, amount: 506 }, expect: TOKEN_MAX_SUPPLY_REACHED }
  - { actor: compliance, tokenPause: { token: share } }
assert:
  - accountHbar: { actor: issuer, equals: 2.5 }
  - tokenBalance: { actor: investor, token: share, equals: 15 }
  - tokenRelation: { actor: investor, token: share, kyc: true, frozen: false }
  - tokenSupply: { token: share, equals: 495 }
  - tokenState: { token: share, paused: true, treasury: issuer }
