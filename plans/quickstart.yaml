name: quickstart
description: Two actors move HBAR and a token, and leave a note on a topic.
actors:
  alice: { fundHbar: 10 }
  bob: { fundHbar: 2 }
steps:
  - { actor: alice, transferHbar: { to: bob, hbar: 2.5 } }
  - { id: gold, actor: alice, tokenCreate: { name: Gold, symbol: GLD, initialSupply: 1000 } }
  - { actor: alice, tokenAirdrop: { token: gold, to: bob, amount: 25 } }
  - { actor: bob, tokenClaim: { token: gold } }
  - { id: board, actor: alice, topicCreate: {} }
  - { actor: bob, topicSubmit: { topic: board, message: thanks for the gold } }
assert:
  - accountHbar: { actor: alice, equals: 7.5 }
  - tokenBalance: { actor: bob, token: gold, equals: 25 }
  - topicMessage: { topic: board, contains: thanks, from: bob }
