name: batch
description: A ticket that cannot be resold. It is thawed, sold and frozen again in one batch, or not at all.
actors:
  venue: { fundHbar: 0 }
  fan: { fundHbar: 5 }
steps:
  - id: ticket
    actor: venue
    tokenCreate: { name: Ticket, symbol: TKT, initialSupply: 100, freezeDefault: true, keys: { freeze: venue } }

  - actor: venue
    batch:
      - { actor: fan, tokenAssociate: { token: ticket } }
      - { actor: venue, tokenUnfreeze: { token: ticket, account: fan } }
      - { actor: venue, transferToken: { token: ticket, to: fan, amount: 2 } }
      - { actor: fan, transferHbar: { to: venue, hbar: 6 }, expect: INSUFFICIENT_ACCOUNT_BALANCE }
    expect: INNER_TRANSACTION_FAILED
    changes: { ticket: { fan: 0 }, hbar: { fan: 0 } }
  - assert:
      - tokenRelation: { actor: fan, token: ticket, associated: false }

  - actor: venue
    batch:
      - { actor: fan, tokenAssociate: { token: ticket } }
      - { actor: venue, tokenUnfreeze: { token: ticket, account: fan } }
      - { actor: venue, transferToken: { token: ticket, to: fan, amount: 1 } }
      - { actor: fan, transferHbar: { to: venue, hbar: 3 } }
      - { actor: venue, tokenFreeze: { token: ticket, account: fan } }
    changes: { ticket: { fan: 1, venue: -1 }, hbar: { fan: -3, venue: 3 } }
assert:
  - tokenRelation: { actor: fan, token: ticket, associated: true, frozen: true }
  - accountHbar: { actor: fan, equals: 2 }
