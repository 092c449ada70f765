actors: { alice: , bob: }
steps:
  - id: gold
    actor: alice
    tokenCreate: { name: Gold, symbol: GLD, initialSupply: 5 }
    changes: { gold: { alice: 5 }, hbar: { alice: 0 } }
  - actor: alice
    transferHbar: { to: bob, hbar: 1 }
    changes: { hbar: { alice: -1 } }
