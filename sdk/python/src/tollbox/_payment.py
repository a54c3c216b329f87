"""Signs x402 payments, with the protocol's own SDK."""

from decimal import Decimal
from typing import Any

from tollbox._errors import TollboxError

Dollars = str | float | Decimal


def dollars(amount: Dollars) -> str:
    return f"{Decimal(str(amount).strip().removeprefix('$')):f}"


class Wallet:
    def __init__(self, account: Any) -> None:
        """`account` is a private key, or an account of eth_account's."""
        try:
            from eth_account import Account
            from x402.mechanisms.evm import EthAccountSigner
        except ImportError as error:
            raise ImportError("paying from a wallet needs the x402 extra: install tollbox[x402]") from error
        self._signer = EthAccountSigner(Account.from_key(account.strip()) if isinstance(account, str) else account)

    def pay(self, challenge: str, max_price: Dollars) -> str:
        """From the value of `Payment-Required` to that of `Payment-Signature`. Signing moves no money."""
        from x402 import x402ClientSync
        from x402.http import decode_payment_required_header, encode_payment_signature_header
        from x402.mechanisms.evm.exact import register_exact_evm_client

        client = x402ClientSync().set_spend_controls({"max_amount_per_payment": f"${dollars(max_price)}"})
        register_exact_evm_client(client, self._signer)
        try:
            payment = client.create_payment_payload(decode_payment_required_header(challenge))
        except Exception as error:
            message = f"nothing was paid, with max_price at ${dollars(max_price)}: {error}"
            raise TollboxError(message, "payment_refused", 402) from error
        return encode_payment_signature_header(payment)
