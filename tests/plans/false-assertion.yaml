actors: { alice: , bob: }
steps:
  - { actor: alice, transferHbar: { to: bob, hbar: 0.29 } }
assert:
  - accountHbar: { actor: bob, min: 6 }
  - accountHbar: { actor: alice, equals: 4.71 }
