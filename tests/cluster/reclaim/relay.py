"""Usage: relay.py SOCKET TARGET

Passes connections on to the runtime, and prints a line for each. Stopped or killed, it is a runtime
that hangs or is down for the agent alone, while the kubelet goes on.
"""
import asyncio
import sys


async def copy(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()


async def relay(reader, writer):
    print("connection", flush=True)
    target_reader, target_writer = await asyncio.open_unix_connection(sys.argv[2])
    await asyncio.gather(copy(reader, target_writer), copy(target_reader, writer),
                         return_exceptions=True)


async def main():
    server = await asyncio.start_unix_server(relay, sys.argv[1])
    await server.serve_forever()


asyncio.run(main())
