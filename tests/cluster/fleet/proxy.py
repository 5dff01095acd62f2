"""Usage: proxy.py PORT

An HTTP proxy that knows only CONNECT, and only the test cluster's API server. It prints each
request.
"""

import asyncio
import sys


async def copy(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    except OSError:
        pass  # the other side has left
    writer.close()


async def serve(reader, writer):
    print((await reader.readuntil(b"\r\n\r\n")).split()[0].decode(), flush=True)
    api_reader, api_writer = await asyncio.open_connection("127.0.0.1", 443)
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    await asyncio.gather(copy(reader, api_writer), copy(api_reader, writer))


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
