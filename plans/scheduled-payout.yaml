name: scheduled-payout
description: A fund pays out once any two of its three trustees have signed, each in their own time.
actors:
  ann: { fundHbar: 0 }
  ben: { fundHbar: 0, key: ed25519 }
  cat: { fundHbar: 0 }
  fund: { fundHbar: 10, key: { threshold: 2, of: [ann, ben, cat] } }
  supplier: { fundHbar: 0 }
steps:
  - id: payout
    actor: ann
    scheduleCreate:
      step: { actor: fund, transferHbar: { to: supplier, hbar: 4 } }
      expiresIn: 1d
    changes: { hbar: { fund: 0 } }
  - { actor: ann, scheduleSign: { schedule: payout }, expect: NO_NEW_VALID_SIGNATURES }
  - assert:
      - schedule: { schedule: payout, executed: false }

  - actor: cat
    scheduleSign: { schedule: payout }
    changes: { hbar: { fund: -4, supplier: 4 } }
  - { actor: ben, scheduleSign: { schedule: payout }, expect: SCHEDULE_ALREADY_EXECUTED }

  # Whoever proposed one can withdraw it.
  - id: mistake
    actor: ben
    scheduleCreate:
      step: { actor: fund, transferHbar: { to: supplier, hbar: 6 } }
  - { actor: ben, scheduleDelete: { schedule: mistake } }
  - { actor: cat, scheduleSign: { schedule: mistake }, expect: SCHEDULE_ALREADY_DELETED }
assert:
  - schedule: { schedule: payout, executed: true }
  - schedule: { schedule: mistake, deleted: true }
  - accountHbar: { actor: fund, equals: 6 }
  - accountHbar: { actor: supplier, equals: 4 }
