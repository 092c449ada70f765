// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {TokenService} from "plans/contracts/Minter.sol";

contract Empty {}

/// Does one of several things for whoever asks: at once, or through a call that it schedules.
contract Agent {
    /// In the order of `Effect` in the tests.
    enum Effect {
        Pay, SendToken, SendNft, Mint, Pause, Freeze, Approve, Airdrop, Sign, Count,
        CreateToken, CreateContract, CreateSchedule, Associate, Dissociate, Fail, Again
    }

    struct Amount { address account; int64 amount; bool isApproval; }
    struct Nft { address sender; address receiver; int64 serial; bool isApproval; }
    struct Transfers { address token; Amount[] amounts; Nft[] nfts; }

    address constant TOKENS = address(0x167);
    address constant SCHEDULES = address(0x16b);
    uint256 constant GAS = 3_000_000;

    int64 public count;

    event Counted(int64 amount);

    constructor() payable {}

    /// `thing` is a token or a schedule, and `who` is the other party.
    function act(Effect effect, address thing, address who, int64 amount) public {
        if (effect == Effect.Pay) {
            payable(who).transfer(uint64(amount));
        } else if (effect == Effect.SendToken) {
            ask(TOKENS, abi.encodeWithSignature("transferToken(address,address,address,int64)", thing, this, who, amount));
        } else if (effect == Effect.SendNft) {
            ask(TOKENS, abi.encodeWithSignature("transferNFT(address,address,address,int64)", thing, this, who, 1));
        } else if (effect == Effect.Mint) {
            ask(TOKENS, abi.encodeWithSignature("mintToken(address,int64,bytes[])", thing, amount, new bytes[](0)));
        } else if (effect == Effect.Pause) {
            ask(TOKENS, abi.encodeWithSignature("pauseToken(address)", thing));
        } else if (effect == Effect.Freeze) {
            ask(TOKENS, abi.encodeWithSignature("freezeToken(address,address)", thing, who));
        } else if (effect == Effect.Approve) {
            ask(TOKENS, abi.encodeWithSignature("approve(address,address,uint256)", thing, who, amount));
        } else if (effect == Effect.Airdrop) {
            airdrop(thing, who, amount);
        } else if (effect == Effect.Sign) {
            ask(SCHEDULES, abi.encodeWithSignature("authorizeSchedule(address)", thing));
        } else if (effect == Effect.Count) {
            count += amount;
            emit Counted(amount);
        } else if (effect == Effect.CreateToken) {
            createToken(amount);
        } else if (effect == Effect.CreateContract) {
            new Empty();
        } else if (effect == Effect.CreateSchedule) {
            schedule(1 hours, Effect.Count, thing, who, amount);
        } else if (effect == Effect.Associate) {
            ask(TOKENS, abi.encodeWithSignature("associateToken(address,address)", this, thing));
        } else if (effect == Effect.Dissociate) {
            ask(TOKENS, abi.encodeWithSignature("dissociateToken(address,address)", this, thing));
        } else if (effect == Effect.Again) {
            schedule(1, Effect.Count, thing, who, amount);
        } else {
            revert("asked to fail");
        }
    }

    /// Through a schedule that runs as soon as this call is over.
    function actNext(Effect effect, address thing, address who, int64 amount) external {
        bytes memory input = abi.encodeCall(this.act, (effect, thing, who, amount));
        string memory signature = "executeCallOnPayerSignature(address,address,uint256,uint256,uint64,bytes)";
        ask(SCHEDULES, abi.encodeWithSignature(signature, this, this, block.timestamp + 60, GAS, 0, input));
    }

    /// Through a schedule that runs in the next second.
    function actLater(Effect effect, address thing, address who, int64 amount) external {
        schedule(1, effect, thing, who, amount);
    }

    function schedule(uint256 delay, Effect effect, address thing, address who, int64 amount) private {
        bytes memory input = abi.encodeCall(this.act, (effect, thing, who, amount));
        string memory signature = "scheduleCall(address,uint256,uint256,uint64,bytes)";
        ask(SCHEDULES, abi.encodeWithSignature(signature, this, block.timestamp + delay, GAS, 0, input));
    }

    function airdrop(address token, address to, int64 amount) private {
        Transfers[] memory lists = new Transfers[](1);
        lists[0].token = token;
        lists[0].amounts = new Amount[](2);
        lists[0].amounts[0] = Amount(address(this), -amount, false);
        lists[0].amounts[1] = Amount(to, amount, false);
        string memory signature = "airdropTokens((address,(address,int64,bool)[],(address,address,int64,bool)[])[])";
        ask(TOKENS, abi.encodeWithSignature(signature, lists));
    }

    function createToken(int64 supply) private {
        TokenService.Token memory token;
        token.name = "Made";
        token.symbol = "MADE";
        token.treasury = address(this);
        token.expiry = TokenService.Expiry(0, address(this), 90 days);
        (int64 code,) = TokenService(TOKENS).createFungibleToken{value: 12e8}(token, supply, 0);
        require(code == 22, "refused");
    }

    function ask(address service, bytes memory input) private {
        (bool returned, bytes memory output) = service.call(input);
        require(returned && abi.decode(output, (int64)) == 22, "refused");
    }
}
