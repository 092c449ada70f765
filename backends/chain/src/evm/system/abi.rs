//! The system contracts' functions. Their replies are built as tuples, so only arguments are declared.

use alloy_sol_types::sol;

sol! {
    #[derive(Default)]
    struct AccountAmount { address account; int64 amount; bool isApproval; }
    struct NftTransfer { address sender; address receiver; int64 serial; bool isApproval; }
    struct TransferList { AccountAmount[] transfers; }
    struct TokenTransferList { address token; AccountAmount[] transfers; NftTransfer[] nftTransfers; }
    struct PlainAmount { address account; int64 amount; }
    struct PlainNftTransfer { address sender; address receiver; int64 serial; }
    struct PlainTransferList { address token; PlainAmount[] transfers; PlainNftTransfer[] nftTransfers; }
    struct PendingAirdrop { address sender; address receiver; address token; int64 serial; }
    struct NftId { address token; int64 serial; }

    #[derive(Default)]
    struct KeyValue { bool inheritAccountKey; address contractId; bytes ed25519; bytes ecdsa; address delegatableContractId; }
    struct TokenKey { uint256 keyType; KeyValue key; }
    #[derive(Default)]
    struct Expiry { int64 second; address autoRenewAccount; int64 autoRenewPeriod; }
    #[derive(Default)]
    struct HederaToken {
        string name; string symbol; address treasury; string memo; bool isFinite; int64 maxSupply;
        bool freezeDefault; TokenKey[] keys; Expiry expiry;
    }
    struct FixedFee { int64 amount; address token; bool inHbar; bool inOwnToken; address collector; }
    struct FractionalFee { int64 numerator; int64 denominator; int64 min; int64 max; bool netOfTransfers; address collector; }
    struct RoyaltyFee { int64 numerator; int64 denominator; int64 amount; address token; bool inHbar; address collector; }
    #[derive(Default)]
    struct TokenInfo {
        HederaToken token; int64 totalSupply; bool deleted; bool defaultKycStatus; bool paused;
        FixedFee[] fixedFees; FractionalFee[] fractionalFees; RoyaltyFee[] royaltyFees; string ledgerId;
    }
    #[derive(Default)]
    struct FungibleTokenInfo { TokenInfo info; int32 decimals; }
    #[derive(Default)]
    struct NonFungibleTokenInfo { TokenInfo info; int64 serial; address owner; int64 creationTime; bytes metadata; address spender; }

    interface Transfers {
        function cryptoTransfer(TransferList hbar, TokenTransferList[] tokens);
        function cryptoTransfer(PlainTransferList[] tokens);
        function transferToken(address token, address sender, address receiver, int64 amount);
        function transferTokens(address token, address[] accounts, int64[] amounts);
        function transferNFT(address token, address sender, address receiver, int64 serial);
        function transferNFTs(address token, address[] senders, address[] receivers, int64[] serials);
        function transferFrom(address token, address from, address to, uint256 amount);
        function transferFromNFT(address token, address from, address to, uint256 serial);
        function airdropTokens(TokenTransferList[] tokens);
        function cancelAirdrops(PendingAirdrop[] airdrops);
        function claimAirdrops(PendingAirdrop[] airdrops);
        function rejectTokens(address owner, address[] tokens, NftId[] nfts);
    }

    interface Definitions {
        function createFungibleToken(HederaToken token, int64 supply, int32 decimals);
        function createFungibleTokenWithCustomFees(HederaToken token, int64 supply, int32 decimals, FixedFee[] fixedFees, FractionalFee[] fractionalFees);
        function createNonFungibleToken(HederaToken token);
        function createNonFungibleTokenWithCustomFees(HederaToken token, FixedFee[] fixedFees, RoyaltyFee[] royaltyFees);
        function updateTokenInfo(address token, HederaToken info);
        function updateTokenExpiryInfo(address token, Expiry expiry);
        function updateTokenKeys(address token, TokenKey[] keys);
        function updateFungibleTokenCustomFees(address token, FixedFee[] fixedFees, FractionalFee[] fractionalFees);
        function updateNonFungibleTokenCustomFees(address token, FixedFee[] fixedFees, RoyaltyFee[] royaltyFees);
    }

    interface Controls {
        function associateToken(address account, address token);
        function associateTokens(address account, address[] tokens);
        function dissociateToken(address account, address token);
        function dissociateTokens(address account, address[] tokens);
        function mintToken(address token, int64 amount, bytes[] metadata);
        function burnToken(address token, int64 amount, int64[] serials);
        function wipeTokenAccount(address token, address account, int64 amount);
        function wipeTokenAccountNFT(address token, address account, int64[] serials);
        function freezeToken(address token, address account);
        function unfreezeToken(address token, address account);
        function grantTokenKyc(address token, address account);
        function revokeTokenKyc(address token, address account);
        function pauseToken(address token);
        function unpauseToken(address token);
        function deleteToken(address token);
    }

    interface Approvals {
        function approve(address token, address spender, uint256 amount);
        function approveNFT(address token, address spender, uint256 serial);
        function setApprovalForAll(address token, address operator, bool approved);
        function allowance(address token, address owner, address spender);
        function getApproved(address token, uint256 serial);
        function isApprovedForAll(address token, address owner, address operator);
    }

    interface Views {
        function isToken(address token);
        function getTokenType(address token);
        function getTokenInfo(address token);
        function getFungibleTokenInfo(address token);
        function getNonFungibleTokenInfo(address token, int64 serial);
        function getTokenCustomFees(address token);
        function getTokenDefaultFreezeStatus(address token);
        function getTokenDefaultKycStatus(address token);
        function getTokenExpiryInfo(address token);
        function getTokenKey(address token, uint256 keyType);
        function isFrozen(address token, address account);
        function isKyc(address token, address account);
    }

    function redirectForToken(address token, bytes input);

    interface TokenFacade {
        function name();
        function symbol();
        function decimals();
        function totalSupply();
        function balanceOf(address account);
        function transfer(address to, uint256 amount);
        function transferFrom(address from, address to, uint256 amountOrSerial);
        function approve(address spender, uint256 amountOrSerial);
        function allowance(address owner, address spender);
        function ownerOf(uint256 serial);
        function tokenURI(uint256 serial);
        function getApproved(uint256 serial);
        function setApprovalForAll(address operator, bool approved);
        function isApprovedForAll(address owner, address operator);
        function associate();
        function dissociate();
        function isAssociated();
        function cancelAirdropFT(address receiver);
        function cancelAirdropNFT(address receiver, int64 serial);
        function claimAirdropFT(address sender);
        function claimAirdropNFT(address sender, int64 serial);
        function rejectTokenFT();
        function rejectTokenNFTs(int64[] serials);
    }

    interface ExchangeRate {
        function tinycentsToTinybars(uint256 tinycents);
        function tinybarsToTinycents(uint256 tinybars);
    }

    interface Prng {
        function getPseudorandomSeed();
    }

    interface Accounts {
        function hbarAllowance(address owner, address spender);
        function hbarApprove(address owner, address spender, int256 amount);
        function getEvmAddressAlias(address account);
        function getHederaAccountNumAlias(address account);
        function isValidAlias(address account);
        function isAuthorized(address account, bytes message, bytes signatureMap);
        function isAuthorizedRaw(address account, bytes hash, bytes signature);
    }

    interface AccountFacade {
        function hbarAllowance(address spender);
        function hbarApprove(address spender, int256 amount);
        function setUnlimitedAutomaticAssociations(bool isUnlimited);
    }

    interface Schedules {
        function authorizeSchedule(address schedule);
        function signSchedule(address schedule, bytes signatureMap);
        function deleteSchedule(address schedule);
        function scheduleNative(address service, bytes input, address payer);
        function scheduleCall(address to, uint256 expiry, uint256 gas, uint64 value, bytes input);
        function scheduleCallWithPayer(address to, address payer, uint256 expiry, uint256 gas, uint64 value, bytes input);
        function executeCallOnPayerSignature(address to, address payer, uint256 expiry, uint256 gas, uint64 value, bytes input);
        function hasScheduleCapacity(uint256 expiry, uint256 gas);
        function getScheduledCreateFungibleTokenInfo(address schedule);
        function getScheduledCreateNonFungibleTokenInfo(address schedule);
    }

    interface ScheduleFacade {
        function signSchedule();
        function deleteSchedule();
    }
}

/// The signature of the system contracts' function with this selector, if it can fail with a status.
pub fn system_function(selector: [u8; 4]) -> Option<&'static str> {
    let lookups = [
        Transfers::TransfersCalls::signature_by_selector,
        Definitions::DefinitionsCalls::signature_by_selector,
        Controls::ControlsCalls::signature_by_selector,
        Approvals::ApprovalsCalls::signature_by_selector,
        Views::ViewsCalls::signature_by_selector,
        TokenFacade::TokenFacadeCalls::signature_by_selector,
        Accounts::AccountsCalls::signature_by_selector,
        AccountFacade::AccountFacadeCalls::signature_by_selector,
        Schedules::SchedulesCalls::signature_by_selector,
        ScheduleFacade::ScheduleFacadeCalls::signature_by_selector,
    ];
    lookups.iter().find_map(|lookup| lookup(selector))
}
