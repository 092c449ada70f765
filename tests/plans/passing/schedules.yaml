actors:
  ann: { fundHbar: 3 }
  ben: { fundHbar: 1 }
  cat: { fundHbar: 0 }
x-payout: &payout
  step: { actor: ben, transferHbar: { to: cat, hbar: 2 } }
  expiresIn: 1h
steps:
  - { id: first, actor: ann, scheduleCreate: *payout }
  - { id: again, actor: ann, scheduleCreate: *payout, expect: IDENTICAL_SCHEDULE_ALREADY_CREATED }
  # The signing succeeds, whatever becomes of the transfer.
  - { actor: ben, scheduleSign: { schedule: again }, changes: { hbar: { ben: 0 } } }
  - { actor: ann, scheduleCreate: { step: { actor: ann, transferHbar: { to: cat, hbar: 1 } } }, changes: { hbar: { ann: -1, cat: 1 } } }
  - { actor: ann, scheduleCreate: { step: { actor: ann, topicCreate: } }, expect: SCHEDULED_TRANSACTION_NOT_IN_WHITELIST }

  - { id: rotation, actor: cat, scheduleCreate: { step: { actor: cat, accountUpdate: { key: ben } } } }
  - { actor: ben, scheduleDelete: { schedule: rotation }, expect: INVALID_SIGNATURE }
  - { actor: ben, scheduleSign: { schedule: rotation } }
  - { actor: cat, transferHbar: { to: ann, hbar: 0.5 } }

  - id: timed
    actor: ann
    scheduleCreate: { step: { actor: ann, transferHbar: { to: cat, hbar: 1 } }, expiresIn: 3s, waitForExpiry: true }
    changes: { hbar: { ann: 0 } }
  - { id: lapsed, actor: ann, scheduleCreate: { step: { actor: ben, transferHbar: { to: cat, hbar: 1 } }, expiresIn: 3s } }
  - wait: 3s
  - { actor: ben, scheduleSign: { schedule: lapsed }, expect: INVALID_SCHEDULE_ID }
  # The sweep deletes this one.
  - actor: operator
    scheduleCreate: { step: { actor: operator, transferHbar: { to: cat, hbar: 1 } }, expiresIn: 1d, waitForExpiry: true }
assert:
  - schedule: { schedule: first, executed: false, status: INSUFFICIENT_ACCOUNT_BALANCE }
  - schedule: { schedule: timed, executed: true }
  - schedule: { schedule: lapsed, executed: false }
  - accountHbar: { actor: cat, equals: 1.5 }
