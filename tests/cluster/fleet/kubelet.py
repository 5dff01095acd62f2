"""Usage: kubelet.py CLUSTER_DIR

The port-forward endpoint of the kubelets of n1, n2... The real API server passes a WebSocket on to
it, and it relays that to the node's agent. Node N has the address 127.1.0.0 + N, and its agent the
port 9500 + N. CLUSTER_DIR/stand-ins/nN, if it is there, is a JSON object that changes this:

    port      relay to this port instead
    delay     seconds to wait before the upgrade, and again before the reply
    hang      never answer
    throttle  answer 429 to so many requests
    reply     send this text in place of the agent's reply
    cut       close after so many bytes of the reply

It prints the node of each request.
"""

import asyncio
import base64
import collections
import hashlib
import ipaddress
import json
import os
import pathlib
import re
import ssl
import struct
import sys

CLUSTER_DIR = pathlib.Path(sys.argv[1])
KUBELET_PORT = 10350
DATA, ERROR = b"\0", b"\1"
requests = collections.Counter()


def send(writer, channel, payload):
    size = len(payload) + 1
    length = bytes([size]) if size < 126 else struct.pack(">BH", 126, size)
    writer.write(b"\x82" + length + channel + payload)


async def receive(reader):
    """The first message, which is all of a request, without its channel."""
    size = (await reader.readexactly(2))[1] & 127
    if size == 126:
        (size,) = struct.unpack(">H", await reader.readexactly(2))
    mask = await reader.readexactly(4)
    return bytes(b ^ mask[i % 4] for i, b in enumerate(await reader.readexactly(size)))[1:]


def upgrade(writer, head):
    key = re.search(rb"(?i)sec-websocket-key: (\S+)", head)[1]
    digest = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
    writer.write(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n"
        b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n"
    )
    for channel in DATA, ERROR:
        send(writer, channel, struct.pack("<H", int(re.search(rb"port=(\d+)", head)[1])))


async def ask_agent(port, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(request)
        return await reader.read()
    finally:
        writer.close()


async def forward(reader, writer):
    address = ipaddress.ip_address(writer.get_extra_info("sockname")[0])
    number = int(address) % 65536
    file = CLUSTER_DIR / "stand-ins" / f"n{number}"
    how = json.loads(file.read_text()) if file.exists() else {}
    head = await reader.readuntil(b"\r\n\r\n")
    print(f"n{number}", flush=True)
    requests[number] = requests[number] + 1 if "throttle" in how else 0
    if how.get("hang"):
        await reader.read()
        return
    if 0 < requests[number] <= how.get("throttle", 0):
        writer.write(b"HTTP/1.1 429 Slow Down\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n")
        return
    await asyncio.sleep(how.get("delay", 0))
    upgrade(writer, head)
    request = await receive(reader)
    await asyncio.sleep(how.get("delay", 0))
    try:
        reply = how.get("reply", "").encode()
        reply = reply or await ask_agent(how.get("port", 9500 + number), request)
    except OSError as error:
        send(writer, ERROR, f"error forwarding port: {os.strerror(error.errno)}".encode())
        return
    reply = reply[: how.get("cut")]
    for at in range(0, len(reply), 32768):
        send(writer, DATA, reply[at:][:32768])
    await writer.drain()


async def serve(reader, writer):
    try:
        await forward(reader, writer)
    except (OSError, asyncio.IncompleteReadError):
        pass  # the client has left
    finally:
        writer.close()


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CLUSTER_DIR / "tls.crt", CLUSTER_DIR / "tls.key")
    server = await asyncio.start_server(serve, "0.0.0.0", KUBELET_PORT, ssl=context, backlog=512)
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
