"""Serializes orders with Confluent's own serializers, and serves the schemas that they registered.

Usage: confluent.py CA_FILE. Writes the certificate to trust, prints one JSON line with the
registry's URLs and the records in hex, and serves until its standard input closes.

The registry is a stand-in with the requests that the serializers and kakehi make.
"""

import base64
import datetime
import decimal
import http.server
import ipaddress
import json
import pathlib
import ssl
import sys
import tempfile
import threading
import urllib.parse

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)

LOGIN = "Basic " + base64.b64encode(b"reader:s3cret-word").decode()
AT = datetime.datetime(2027, 1, 2, 3, 4, 5, 678901, tzinfo=datetime.UTC)
KEY = SerializationContext("orders", MessageField.KEY)

schemas = []
subjects = {}


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_guarded = isinstance(self.connection, ssl.SSLSocket)
        if is_guarded and self.headers["Authorization"] != LOGIN:
            return self.reply(401, {"error_code": 401})
        match self.parts():
            case ["schemas", "ids", number] if 1 <= int(number) <= len(schemas):
                self.reply(200, schemas[int(number) - 1])
            case ["schemas", "ids", _]:
                self.reply(404, {"error_code": 40403})
            case ["subjects", subject, "versions", version]:
                self.reply(200, self.version(subject, subjects[subject][int(version) - 1]))
            case _:
                self.reply(404, {"error_code": 404, "message": "no such page"})

    def do_POST(self):
        subject = self.parts()[1]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body not in schemas:
            schemas.append(body)
        number = schemas.index(body) + 1
        if number not in subjects.setdefault(subject, []):
            subjects[subject].append(number)
        self.reply(200, self.version(subject, number))

    def version(self, subject, number):
        version = subjects[subject].index(number) + 1
        return {**schemas[number - 1], "subject": subject, "id": number, "version": version}

    def parts(self):
        path = urllib.parse.urlsplit(self.path).path
        return [urllib.parse.unquote(part) for part in path.strip("/").split("/")]

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def serve(context=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"


def tls_context(ca_file):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "registry")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    ca_file.write_bytes(certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as key_file:
        form = serialization.PrivateFormat.PKCS8
        key_file.write(key.private_bytes(pem, form, serialization.NoEncryption()))
        key_file.flush()
        context.load_cert_chain(ca_file, key_file.name)
    return context


def value_of(topic):
    return SerializationContext(topic, MessageField.VALUE)


def record_schema(record_name, **fields):
    fields = [{"name": name, "type": type_} for name, type_ in fields.items()]
    return {"type": "record", "name": record_name, "fields": fields}


def avro(client, settings):
    def reference(schema, references=()):
        subject = "shared/" + schema["name"]
        client.register_schema(subject, Schema(json.dumps(schema), "AVRO", list(references)))
        return SchemaReference(schema["name"], subject, 1)

    city = reference(record_schema("shop.City", name="string"))
    user = reference(record_schema("shop.User", name="string", city="shop.City"), [city])
    old = record_schema("shop.Order", id="long", state="string")
    new = record_schema(
        "shop.Order",
        id="long",
        user=["null", "shop.User"],
        state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        amount={"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 6},
        at={"type": "long", "logicalType": "timestamp-micros"},
        ratio="double",
        raw="bytes",
        tags={"type": "array", "items": "string"},
        counts={"type": "map", "values": "int"},
    )
    order = {
        "id": 9007199254740993,
        "user": {"name": "佐藤", "city": {"name": "大阪"}},
        "state": "PAID",
        "amount": decimal.Decimal("-12345678901234567890123456789012.345678"),
        "at": AT,
        "ratio": 0.1,
        "raw": b"\x00\xff",
        "tags": ["a", "セール"],
        "counts": {"x": -1},
    }
    key = AvroSerializer(client, '"long"', conf=settings)
    write_old = AvroSerializer(client, json.dumps(old), conf=settings)
    write_new = AvroSerializer(client, Schema(json.dumps(new), "AVRO", [user]), conf=settings)
    return [
        (key(1, KEY), write_old({"id": 1, "state": "NEW"}, value_of("avro"))),
        (key(2, KEY), write_new(order, value_of("avro"))),
    ]


USER_PROTO = """
    name: "shop/user.proto" package: "shop" syntax: "proto3"
    message_type { name: "City" field { name: "name" number: 1 type: TYPE_STRING } }
    message_type {
        name: "User"
        field { name: "name" number: 1 type: TYPE_STRING }
        field { name: "city" number: 2 type_name: ".shop.City" }
    }"""
ORDER_PROTO = """
    name: "shop/order.proto" package: "shop" syntax: "proto3"
    dependency: ["shop/user.proto", "google/protobuf/timestamp.proto"]
    enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "PAID" number: 1 } }
    message_type { name: "Unused" }
    message_type {
        name: "Order"
        field { name: "id" number: 1 type: TYPE_SINT64 }
        field { name: "user" number: 2 type_name: ".shop.User" }
        field { name: "state" number: 3 type_name: ".shop.State" }
        field { name: "amount" number: 4 type: TYPE_STRING }
        field { name: "at" number: 5 type_name: ".google.protobuf.Timestamp" }
        field { name: "ratio" number: 6 type: TYPE_DOUBLE }
        field { name: "raw" number: 7 type: TYPE_BYTES }
        field { name: "tags" number: 8 type: TYPE_STRING label: LABEL_REPEATED }
        field { name: "counts" number: 9 type_name: "CountsEntry" label: LABEL_REPEATED }
        nested_type {
            name: "CountsEntry" options { map_entry: true }
            field { name: "key" number: 1 type: TYPE_STRING }
            field { name: "value" number: 2 type: TYPE_INT32 }
        }
    }"""
OLD_PROTO = """
    name: "old.proto" package: "old" syntax: "proto3"
    message_type {
        name: "Order"
        field { name: "id" number: 1 type: TYPE_SINT64 }
        field { name: "state" number: 3 type: TYPE_STRING }
    }"""


def protobuf(client, settings):
    pool = descriptor_pool.Default()
    for text in (USER_PROTO, ORDER_PROTO, OLD_PROTO):
        file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
        pool.AddSerializedFile(file.SerializeToString())

    def write(name, **fields):
        message = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        serializer = ProtobufSerializer(message, client, settings)
        return None, serializer(message(**fields), value_of("protobuf"))

    at = timestamp_pb2.Timestamp()
    at.FromDatetime(AT)
    return [
        write("old.Order", id=1, state="NEW"),
        write(
            "shop.Order",
            id=9007199254740993,
            user={"name": "佐藤", "city": {"name": "大阪"}},
            state="PAID",
            amount="-12345678901234567890123456789012.345678",
            at=at,
            ratio=0.1,
            raw=b"\x00\xff",
            tags=["a", "セール"],
            counts={"x": -1},
        ),
    ]


def json_schema(client, settings):
    write = JSONSerializer('{"title": "Order", "type": "object"}', client, conf=settings)
    return [(None, write({"id": 1, "state": "済"}, value_of("json")))]


def main():
    # The default keeps 28 digits.
    decimal.getcontext().prec = 38
    description = {"url": serve(), "tls_url": serve(tls_context(pathlib.Path(sys.argv[1])))}
    client = SchemaRegistryClient({"url": description["url"]})
    for write in (avro, protobuf, json_schema):
        records = write(client, {"subject.name.strategy.type": "TOPIC"})
        description[write.__name__] = [[key and key.hex(), value.hex()] for key, value in records]
    print(json.dumps(description), flush=True)
    sys.stdin.read()


main()
