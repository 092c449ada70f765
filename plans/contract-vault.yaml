name: contract vault
description: A contract pays out HBAR that reached it by a native transfer, so both see one balance.
actors:
  owner: { fundHbar: 40 }
  donor: { fundHbar: 5 }
  payee: { fundHbar: 0 }
steps:
  # It keeps what it is sent. For its deployer alone, pay(to, tinybar) sends some on, or reverts.
  - id: vault
    actor: owner
    contractDeploy:
      bytecode: 335f55602280600c5f395ff3 3615602057 335f541415601c57 5f5f5f5f6024356004355af1602057 5b5f5ffd 5b00
      hbar: 1
      gas: 300000
  - { actor: donor, transferHbar: { to: vault, hbar: 4 } }
  - actor: owner
    contractCall: { contract: vault, function: "pay(address,uint256)", args: [payee, 450000000] }
    changes: { hbar: { vault: -4.5, payee: 4.5 } }
  - actor: owner
    contractCall: { contract: vault, function: "pay(address,uint256)", args: [payee, 50000001] }
    expect: CONTRACT_REVERT_EXECUTED
assert:
  - accountHbar: { actor: vault, equals: 0.5 }
  - accountHbar: { actor: payee, equals: 4.5 }
  - accountHbar: { actor: donor, equals: 1 }
