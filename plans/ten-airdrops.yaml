name: ten airdrops
description: One issuer airdrops to ten holders, who each claim. On a real network the ten overlap.
x-empty: &empty { fundHbar: 0 }
actors:
  issuer: { fundHbar: 1 }
  holder-1: *empty
  holder-2: *empty
  holder-3: *empty
  holder-4: *empty
  holder-5: *empty
  holder-6: *empty
  holder-7: *empty
  holder-8: *empty
  holder-9: *empty
  holder-10: *empty
steps:
  - { id: pass, actor: issuer, tokenCreate: { name: Pass, symbol: PASS, initialSupply: 100 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-1, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-2, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-3, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-4, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-5, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-6, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-7, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-8, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-9, amount: 10 } }
  - { actor: issuer, tokenAirdrop: { token: pass, to: holder-10, amount: 10 } }
  - { actor: holder-1, tokenClaim: { token: pass } }
  - { actor: holder-2, tokenClaim: { token: pass } }
  - { actor: holder-3, tokenClaim: { token: pass } }
  - { actor: holder-4, tokenClaim: { token: pass } }
  - { actor: holder-5, tokenClaim: { token: pass } }
  - { actor: holder-6, tokenClaim: { token: pass } }
  - { actor: holder-7, tokenClaim: { token: pass } }
  - { actor: holder-8, tokenClaim: { token: pass } }
  - { actor: holder-9, tokenClaim: { token: pass } }
  - { actor: holder-10, tokenClaim: { token: pass } }
assert:
  - tokenBalance: { actor: issuer, token: pass, equals: 0 }
  - tokenBalance: { actor: holder-1, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-2, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-3, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-4, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-5, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-6, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-7, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-8, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-9, token: pass, equals: 10 }
  - tokenBalance: { actor: holder-10, token: pass, equals: 10 }
