"""Makes calls with the official Python client, and prints what it saw.

Its plan is JSON: `command` and `env`, or `url` and `key`; `stateless`; and `calls`, each a name and its arguments.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def call(client, name, arguments):
    heard = []

    async def note(progress, _total, _message):
        heard.append(progress)

    result = await client.call_tool(name, arguments, progress_callback=note)
    return {"failed": bool(result.is_error), "text": result.content[0].text, "progress": len(heard)}


async def main(plan):
    if "url" in plan:
        http = httpx2.AsyncClient(headers={"authorization": f"Bearer {plan['key']}"}, timeout=60)
        server = streamable_http_client(plan["url"], http_client=http)
    else:
        server = StdioServerParameters(command=plan["command"][0], args=plan["command"][1:], env=plan["env"])
    async with Client(server, mode="auto" if plan["stateless"] else "legacy") as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await call(client, name, arguments) for name, arguments in plan["calls"]]
        print(json.dumps({"version": client.protocol_version, "tools": tools, "results": results}))


asyncio.run(main(json.loads(sys.argv[1])))
