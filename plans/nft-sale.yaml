name: nft-sale
description: An artist takes a tenth of every resale, and a fixed fee when a piece is given away.
actors:
  artist: { fundHbar: 0 }
  collector: { fundHbar: 10, maxAutoAssociations: 1 }
  buyer: { fundHbar: 20, maxAutoAssociations: 1 }
steps:
  - id: art
    actor: artist
    tokenCreate:
      name: Harbours
      symbol: HARB
      type: nft
      maxSupply: 2
      customFees:
        - royalty: { numerator: 1, denominator: 10, fallbackHbar: 1, collector: artist }
  - actor: artist
    tokenMint: { token: art, metadata: [ipfs://harbour-at-dawn, ipfs://harbour-at-dusk] }
    changes: { art: { artist: 2 } }

  # The treasury pays no royalty.
  - actor: collector
    transfer:
      - { from: collector, to: artist, hbar: 5 }
      - { from: artist, to: collector, token: art, serial: 1 }
    changes: { hbar: { collector: -5, artist: 5 } }

  - actor: buyer
    transfer:
      - { from: buyer, to: collector, hbar: 20 }
      - { from: collector, to: buyer, token: art, serial: 1 }
    changes: { hbar: { buyer: -20, collector: 18, artist: 2 }, art: { buyer: 1, collector: -1 } }

  # A gift costs its receiver the fallback fee, so the receiver must agree.
  - actor: buyer
    transferToken: { token: art, serial: 1, to: collector }
    signers: [buyer]
    expect: INVALID_SIGNATURE
  - actor: buyer
    transferToken: { token: art, serial: 1, to: collector }
    changes: { hbar: { collector: -1, artist: 1 } }
assert:
  - nftOwner: { token: art, serial: 1, actor: collector }
  - nftOwner: { token: art, serial: 2, actor: artist }
  - accountHbar: { actor: artist, equals: 8 }
