// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.28;

// These contracts are placed on the chain as runtime code, so they have no constructors.

/// Play money with the part of USDC's interface that x402 uses (EIP-3009). Anyone can mint it.
/// Facilitators turn revert texts into reason codes, so the texts are USDC's.
contract Token {
    string public constant name = "USDC";
    string public constant version = "2";
    uint8 public constant decimals = 6;

    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(bytes32 => bool)) public authorizationState;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);

    function mint(address to, uint256 value) external {
        balanceOf[to] += value;
    }

    function burn(address from) external {
        balanceOf[from] = 0;
    }

    function cancel(address authorizer, bytes32 nonce) external {
        authorizationState[authorizer][nonce] = true;
        emit AuthorizationCanceled(authorizer, nonce);
    }

    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        uint8 v, bytes32 r, bytes32 s
    ) external {
        transferWithAuthorization(from, to, value, validAfter, validBefore, nonce, abi.encodePacked(r, s, v));
    }

    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        bytes memory signature
    ) public {
        require(block.timestamp > validAfter, "FiatTokenV2: authorization is not yet valid");
        require(block.timestamp < validBefore, "FiatTokenV2: authorization is expired");
        require(!authorizationState[from][nonce], "FiatTokenV2: authorization is used or canceled");
        bytes32 kind = keccak256(
            "TransferWithAuthorization(address from,address to,uint256 value,"
            "uint256 validAfter,uint256 validBefore,bytes32 nonce)"
        );
        bytes32 message = keccak256(abi.encode(kind, from, to, value, validAfter, validBefore, nonce));
        bytes32 digest = keccak256(abi.encodePacked("\x19\x01", domain(), message));
        require(isSigned(from, digest, signature), "FiatTokenV2: invalid signature");
        require(balanceOf[from] >= value, "ERC20: transfer amount exceeds balance");
        authorizationState[from][nonce] = true;
        emit AuthorizationUsed(from, nonce);
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit Transfer(from, to, value);
    }

    function domain() private view returns (bytes32) {
        bytes32 kind = keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
        return keccak256(abi.encode(kind, keccak256(bytes(name)), keccak256(bytes(version)), block.chainid, this));
    }

    function isSigned(address signer, bytes32 digest, bytes memory signature) private view returns (bool) {
        if (signer.code.length > 0) {
            return SmartWallet(signer).isValidSignature(digest, signature) == SmartWallet.isValidSignature.selector;
        }
        return signer != address(0) && recover(digest, signature) == signer;
    }
}

/// An ERC-1271 wallet, whose signatures only the chain can check. Its owner is in its first storage slot.
contract SmartWallet {
    address public owner;

    function isValidSignature(bytes32 digest, bytes memory signature) external view returns (bytes4) {
        return recover(digest, signature) == owner ? this.isValidSignature.selector : bytes4(0);
    }
}

/// The one function of Multicall3 that the facilitator calls, to learn why a transfer would fail.
contract Multicall {
    struct Call { address target; bytes callData; }
    struct Result { bool success; bytes returnData; }

    function tryAggregate(bool, Call[] calldata calls) external payable returns (Result[] memory results) {
        results = new Result[](calls.length);
        for (uint256 i = 0; i < calls.length; i++) {
            (results[i].success, results[i].returnData) = calls[i].target.call(calls[i].callData);
        }
    }
}

function recover(bytes32 digest, bytes memory signature) pure returns (address) {
    if (signature.length < 65) return address(0);
    (bytes32 r, bytes32 s) = abi.decode(signature, (bytes32, bytes32));
    return ecrecover(digest, uint8(signature[64]), r, s);
}
