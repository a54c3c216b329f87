"""Buys one call with the stock Python client: PRIVATE_KEY=0x... buy.py URL JSON"""

import os
import sys

from eth_account import Account
from x402 import x402ClientSync
from x402.http.clients import x402_requests
from x402.mechanisms.evm import EthAccountSigner
from x402.mechanisms.evm.exact import register_exact_evm_client


def main(url: str, body: str) -> int:
    client = x402ClientSync()
    register_exact_evm_client(client, EthAccountSigner(Account.from_key(os.environ["PRIVATE_KEY"])))
    with x402_requests(client) as session:
        response = session.post(url, data=body.encode(), timeout=60)
    print(response.text)
    return 0 if response.ok else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
