name: permissioned-topic
description: An audit log that only the current sensor may write to, and that nobody can rewrite.
actors:
  owner: { fundHbar: 0 }
  sensor: { fundHbar: 1, key: ed25519 }
  replacement: { fundHbar: 1, key: ed25519 }
steps:
  - { id: log, actor: owner, topicCreate: { memo: cold chain, adminKey: owner, submitKey: sensor } }
  - { actor: sensor, topicSubmit: { topic: log, message: '{"pallet":"A7","celsius":4.5}' } }
  - actor: replacement
    topicSubmit: { topic: log, message: '{"pallet":"A7","celsius":-18}' }
    expect: INVALID_SIGNATURE

  - { actor: owner, topicUpdate: { topic: log, submitKey: replacement } }
  - { actor: sensor, topicSubmit: { topic: log, message: still here }, expect: INVALID_SIGNATURE }
  - { actor: replacement, topicSubmit: { topic: log, message: '{"pallet":"A7","celsius":5}' } }

  - { actor: owner, topicDelete: { topic: log } }
  - { actor: replacement, topicSubmit: { topic: log, message: too late }, expect: INVALID_TOPIC_ID }
assert:
  - topicMessage: { topic: log, sequence: 1, from: sensor, json: { celsius: 4.5 } }
  - topicMessage: { topic: log, json: { celsius: -18 }, absent: true }
  - topicCount: { topic: log, equals: 2 }
  - topicChain: { topic: log }
