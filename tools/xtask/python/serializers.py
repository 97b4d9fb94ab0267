"""Writes or reads a topic with Confluent's serializers.

usage: serializers.py write|read avro|json|protobuf:MESSAGE TOPIC BROKERS REGISTRY

Values are lines of JSON, on standard input or output. The schemas `money` and `order` are in the current directory.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict, ParseDict

Coder = Callable[[Any, SerializationContext], Any]
SECONDS = 60


def order_schema(registry: SchemaRegistryClient, kind: str, extension: str, reference: str) -> Schema:
    """The order's schema, with the one that it refers to registered."""
    money = Schema(Path(f"money.{extension}").read_text(), kind)
    registry.register_schema(reference, money)
    version = registry.lookup_schema(reference, money).version
    return Schema(Path(f"order.{extension}").read_text(), kind, [SchemaReference(reference, reference, version)])


def message_class(name: str) -> type:
    with tempfile.TemporaryDirectory() as generated:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--python_out={generated}"]
        subprocess.run([*protoc, "money.proto", "order.proto"], check=True)
        sys.path.append(generated)
        found: Any = importlib.import_module("order_pb2")
    for part in name.split("."):
        found = getattr(found, part)
    assert isinstance(found, type)
    return found


def serializer(language: str, registry: SchemaRegistryClient) -> Coder:
    if language == "avro":
        return cast(Coder, AvroSerializer(registry, order_schema(registry, "AVRO", "avsc", "shop.Money")))
    if language == "json":
        return cast(Coder, JSONSerializer(order_schema(registry, "JSON", "json", "money.json"), registry))
    message = message_class(language.removeprefix("protobuf:"))
    serialize = ProtobufSerializer(message, registry)
    return lambda value, context: serialize(ParseDict(value, message()), context)


def deserializer(language: str, registry: SchemaRegistryClient, url: str) -> Coder:
    if language == "avro":
        return cast(Coder, AvroDeserializer(registry))
    if language == "json":
        return cast(Coder, JSONDeserializer(None, schema_registry_client=registry))
    # Apicurio cannot give back a schema that this client has registered, so there it reads by the class alone.
    source = None if "/apis/ccompat/" in url else registry
    deserialize = ProtobufDeserializer(message_class(language.removeprefix("protobuf:")), None, source)
    return lambda data, context: MessageToDict(deserialize(data, context))


def write(serialize: Coder, context: SerializationContext, brokers: str) -> None:
    producer = Producer({"bootstrap.servers": brokers})
    for line in sys.stdin:
        producer.produce(context.topic, serialize(json.loads(line), context))
    if producer.flush(SECONDS):
        raise TimeoutError("some records were not written")


def read(deserialize: Coder, context: SerializationContext, brokers: str) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "python", "enable.auto.commit": False})
    partition = TopicPartition(context.topic, 0, OFFSET_BEGINNING)
    consumer.assign([partition])
    for _ in range(*consumer.get_watermark_offsets(partition, SECONDS)):
        record = consumer.poll(SECONDS)
        if record is None:
            raise TimeoutError("a record did not come")
        if record.error():
            raise KafkaException(record.error())
        print(json.dumps(deserialize(record.value(), context)))
    consumer.close()


def main() -> None:
    action, language, topic, brokers, url = sys.argv[1:]
    # Apicurio now and then leaves a request unanswered, and by default the client would wait for ever.
    registry = SchemaRegistryClient({"url": url, "timeout": SECONDS // 2})
    context = SerializationContext(topic, MessageField.VALUE)
    if action == "write":
        write(serializer(language, registry), context, brokers)
    else:
        read(deserializer(language, registry, url), context, brokers)


if __name__ == "__main__":
    main()
