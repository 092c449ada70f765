actors: { alice: , bob: }
steps:
  - { actor: alice, transferHbar: { to: bob, hbar: 1 } }
asserts:
  - accountHbar: { actor: bob, min: 600 }
