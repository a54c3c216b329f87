"""Buys one MCP tool call with the stock Python clients: PRIVATE_KEY=0x... buy_tool.py TOOL JSON (URL | COMMAND...)"""

import asyncio
import json
import os
import sys

from eth_account import Account
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from x402 import x402Client
from x402.mcp.client import x402MCPSession
from x402.mechanisms.evm import EthAccountSigner
from x402.mechanisms.evm.exact import register_exact_evm_client


async def main(tool: str, arguments: str, server: str, *flags: str) -> int:
    wallet = x402Client()
    register_exact_evm_client(wallet, EthAccountSigner(Account.from_key(os.environ["PRIVATE_KEY"])))
    command = StdioServerParameters(command=server, args=list(flags))
    transport = streamable_http_client(server) if "://" in server else stdio_client(command)
    async with transport as streams, ClientSession(streams[0], streams[1]) as session:
        paying = x402MCPSession(session, wallet)
        await paying.initialize()
        result = await paying.call_tool(tool, json.loads(arguments))
    print(result.raw_result.model_dump_json(by_alias=True))
    return int(result.is_error)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
