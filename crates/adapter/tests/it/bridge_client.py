"""PyPI's kafka-bridge-client, written for Strimzi's bridge, pointed at the adapter."""

import sys

from kafka_bridge_client import KafkaBridgeProducer, Message, exceptions

url, topic = sys.argv[1:]
producer = KafkaBridgeProducer(url, timeout=100)
assert producer.send(topic, Message(key="鍵", value={"name": "値", "n": [1, 2]}))
assert producer.sends(topic, [Message(key=None, value="a"), Message(key="k", value=None)])
assert producer.send(topic, Message(key="k", value=b"\x00\xff"), binary=True)

for error, name, records in [
    (exceptions.KafkaBridgeTopicNotFoundError, topic + "-missing", [Message(key="k", value="v")]),
    (exceptions.ValidationError, topic, [{"valeu": "v"}]),
]:
    try:
        producer.sends(name, records)
    except error:
        continue
    sys.exit(f"no {error.__name__}")
