"""Makes every call of the served OpenAPI file from its examples, and checks the replies."""

import sys

import jsonschema
import requests
from openapi_spec_validator import validate

url, topic = sys.argv[1:]
session = requests.Session()
session.trust_env = False
document = session.get(f"{url}/openapi.json").json()
validate(document)


def resolve(item):
    while "$ref" in item:
        path, item = item["$ref"].split("/")[1:], document
        for name in path:
            item = item[name]
    return item


def check(value, schema):
    jsonschema.validate(value, {**schema, "components": document["components"]})


def call(method, path, operation, status, **arguments):
    reply = session.request(method, url + path, **arguments)
    assert reply.status_code == status, (path, reply.status_code, reply.text)
    responses = operation["responses"]
    content = resolve(responses.get(str(status)) or responses["default"])["content"]
    media_type = reply.headers["content-type"].split(";")[0]
    schema = content[media_type]["schema"]
    if media_type.endswith("json"):
        check(reply.json(), schema)


for template, methods in document["paths"].items():
    path = template.format(topic=topic, partition=0, cluster="c")
    if "get" in methods:
        call("GET", path, methods["get"], 200)
        continue
    operation = methods["post"]
    for media_type, body in resolve(operation["requestBody"])["content"].items():
        example = body["example"]
        check(example, body["schema"])
        if media_type == "multipart/form-data":
            parts = {name: text.replace("orders", topic) for name, text in example.items()}
            arguments = {"files": parts}
        else:
            kind = "json" if media_type.endswith("json") else "data"
            arguments = {kind: example, "headers": {"content-type": media_type}}
        call("POST", path, operation, 200, **arguments)
        call("POST", path + "?async=true", operation, 400, **arguments)
