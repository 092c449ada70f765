name: airdrop
description: One airdrop to four accounts. One claims it, one never gets to, and one hands it back.
actors:
  project: { fundHbar: 0 }
  open: { fundHbar: 0, maxAutoAssociations: -1 }
  keen: { fundHbar: 0 }
  slow: { fundHbar: 0 }
  wary: { fundHbar: 0, maxAutoAssociations: 1 }
steps:
  - { id: coin, actor: project, tokenCreate: { name: Coin, symbol: CN, initialSupply: 1000 } }
  - actor: project
    tokenAirdrop:
      token: coin
      recipients:
        - { to: open, amount: 10 }
        - { to: keen, amount: 20 }
        - { to: slow, amount: 30 }
        - { to: wary, amount: 40 }
    # Those with a free slot get it at once. The rest stays with the sender for now.
    changes: { coin: { project: -50, open: 10, wary: 40 } }
  - assert:
      - pendingAirdrop: { actor: keen, token: coin, equals: 20 }
      - pendingAirdrop: { actor: slow, token: coin, equals: 30 }

  - { actor: keen, tokenClaim: { token: coin } }
  - { actor: project, tokenCancel: { token: coin, to: slow } }
  - { actor: slow, tokenClaim: { token: coin }, expect: INVALID_PENDING_AIRDROP_ID }
  - actor: wary
    tokenReject: { token: coin }
    changes: { coin: { wary: -40, project: 40 } }
assert:
  - tokenBalance: { actor: keen, token: coin, equals: 20 }
  - tokenBalance: { actor: project, token: coin, equals: 970 }
  - pendingAirdrop: { actor: slow, token: coin, equals: 0 }
  - tokenRelation: { actor: slow, token: coin, associated: false }
  - tokenRelation: { actor: open, token: coin, automatic: true }
