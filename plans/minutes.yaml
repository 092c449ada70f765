name: minutes
description: Only the clerk can post to the topic, and a long message goes out in chunks.
actors:
  clerk: { fundHbar: 1 }
  visitor: { fundHbar: 1 }
steps:
  - { id: minutes, actor: clerk, topicCreate: { memo: board minutes, submitKey: clerk } }
  - actor: visitor
    topicSubmit: { topic: minutes, message: free beer }
    expect: INVALID_SIGNATURE
  - actor: clerk
    topicSubmit:
      topic: minutes
      message: |
        Motion 01: the treasurer's figures for the month were read and accepted without objection.
        Motion 02: the treasurer's figures for the month were read and accepted without objection.
        Motion 03: the treasurer's figures for the month were read and accepted without objection.
        Motion 04: the treasurer's figures for the month were read and accepted without objection.
        Motion 05: the treasurer's figures for the month were read and accepted without objection.
        Motion 06: the treasurer's figures for the month were read and accepted without objection.
        Motion 07: the treasurer's figures for the month were read and accepted without objection.
        Motion 08: the treasurer's figures for the month were read and accepted without objection.
        Motion 09: the treasurer's figures for the month were read and accepted without objection.
        Motion 10: the treasurer's figures for the month were read and accepted without objection.
        Motion 11: the treasurer's figures for the month were read and accepted without objection.
        Motion 12: the treasurer's figures for the month were read and accepted without objection.
  - { actor: clerk, topicSubmit: { topic: minutes, message: adjourned } }
assert:
  - topicMessage: { topic: minutes, sequence: 1, contains: Motion 12, from: clerk }
  - topicMessage: { topic: minutes, sequence: 3, equals: adjourned }
  - topicMessage: { topic: minutes, contains: beer, absent: true }
