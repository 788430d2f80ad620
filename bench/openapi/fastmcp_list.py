"""Prints the tools that FastMCP lists for the description on stdin."""

import asyncio
import json
import sys

import httpx
from fastmcp import Client, FastMCP


async def main() -> None:
    server = FastMCP.from_openapi(json.load(sys.stdin), httpx.AsyncClient(base_url="http://127.0.0.1"))
    async with Client(server) as client:
        tools = await client.list_tools()
    json.dump([tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools], sys.stdout)


asyncio.run(main())
