actors:
  maker: { fundHbar: 0 }
  ann: { fundHbar: 0 }
  ben: { fundHbar: 0, maxAutoAssociations: -1 }
  broker: { fundHbar: 2 }
steps:
  - { id: art, actor: maker, tokenCreate: { name: Art, symbol: A, type: nft, keys: { wipe: broker, metadata: broker } } }
  - { actor: maker, tokenMint: { token: art, metadata: [a, b, c, d, e, f] } }
  - actor: maker
    tokenAirdrop: { token: art, recipients: [{ to: ann, serial: 1 }, { to: ann, serial: 2 }, { to: ben, serial: 3 }] }
    changes: { art: { maker: -1, ben: 1 } }
  - assert: [{ pendingAirdrop: { actor: ann, token: art, equals: 2 } }]
  - { actor: ann, tokenClaim: { token: art, serial: 1 } }
  - { actor: maker, tokenCancel: { token: art, to: ann, serial: 2 } }
  - { actor: ann, tokenClaim: { token: art, serial: 2 }, expect: INVALID_PENDING_AIRDROP_ID }
  - { actor: ben, tokenReject: { token: art, serial: 3 } }

  - { actor: maker, approve: { spender: broker, token: art, serial: 4 } }
  - { actor: broker, transferToken: { from: maker, to: ben, token: art, serial: 5 }, expect: SPENDER_DOES_NOT_HAVE_ALLOWANCE }
  - { actor: broker, transferToken: { from: maker, to: ben, token: art, serial: 4 } }
  - { actor: maker, approve: { spender: broker, token: art, all: true } }
  - { actor: broker, transferToken: { from: maker, to: ben, token: art, serial: 5 } }
  - { actor: maker, approve: { spender: broker, token: art, all: false } }
  - { actor: broker, transferToken: { from: maker, to: ben, token: art, serial: 6 }, expect: SPENDER_DOES_NOT_HAVE_ALLOWANCE }

  - { actor: broker, tokenUpdateNfts: { token: art, serials: [1, 4], metadata: revealed } }
  - { actor: broker, tokenWipe: { token: art, account: ben, serials: [5] }, changes: { art: { ben: -1 } } }
  - { actor: maker, tokenBurn: { token: art, serials: [2, 6] }, changes: { art: { maker: -2 } } }
  - { actor: ben, tokenDissociate: { token: art }, expect: ACCOUNT_STILL_OWNS_NFTS }
assert:
  - tokenSupply: { token: art, equals: 3 }
  - nftOwner: { token: art, serial: 1, actor: ann }
  - nftOwner: { token: art, serial: 3, actor: maker }
  - tokenBalance: { actor: ben, token: art, equals: 1 }
