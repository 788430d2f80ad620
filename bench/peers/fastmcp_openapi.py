"""FastMCP in front of REST APIs: python fastmcp_openapi.py PORT NAME=PORT..."""

import sys

import httpx
from fastmcp import FastMCP

listen_port, *upstreams = sys.argv[1:]
server = FastMCP("aggregator")
for upstream in upstreams:
    name, port = upstream.split("=")
    origin = f"http://127.0.0.1:{port}"
    description = httpx.get(f"{origin}/openapi.json").json()
    server.mount(FastMCP.from_openapi(description, httpx.AsyncClient(base_url=origin)), namespace=name)
server.run("http", host="127.0.0.1", port=int(listen_port), json_response=True, show_banner=False, log_level="warning")
