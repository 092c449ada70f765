name: timelock
description: HBAR stays locked for a week. Only the local chain can skip that long.
actors:
  parent: { fundHbar: 40 }
  child: { fundHbar: 1 }
steps:
  - id: lock
    actor: parent
    contractDeploy: { artifact: ../../plans/contracts/Timelock.json, args: { to: child, delay: 604800 }, hbar: 20 }
  - wait: 6d
  - { actor: child, contractCall: { contract: lock, function: release, reverts: still locked } }
  - wait: 1d
  - assert:
      - contractRead: { contract: lock, function: isOpen, equals: true }
  - actor: child
    contractCall: { contract: lock, function: release }
    changes: { hbar: { lock: -20, child: 20 } }
assert:
  - event: { contract: lock, name: Released, args: [child, 2000000000], equals: 1 }
