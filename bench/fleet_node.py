"""The one real agent of bench/fleet, on a node of 110 pods. It runs until it is ended."""

import signal

import agent_node

node = agent_node.Node("full", pods=110)
node.add_files(11_000, with_data=True)
with node.agent(listen=":9478"):
    print("ready")
    signal.pause()
