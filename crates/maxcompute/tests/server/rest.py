"""The REST calls. Each takes the service and the call, and gives a body and headers."""

import base64
import json
import uuid
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import sql
from model import PROJECT, Refusal


def route(call):
    match call.method, call.path:
        case "GET", []:
            return "project", lambda *_: (
                f"<Project><Name>{PROJECT}</Name></Project>",
                {},
            )
        case "GET", ["tunnel"]:
            return "discover", lambda service, _: (service.host, {})
        case "GET", ["tables"]:
            return "tables", tables
        case "GET", ["tables", _] if "partitions" in call.query:
            return "partitions", partitions
        case "GET", ["tables", _]:
            return "table", table
        case "POST", ["instances"]:
            return "sql", submit
        case "GET", ["instances", _]:
            return "instance", instance
        case "PUT", ["instances", _]:
            return "stop", lambda *_: ("", {})
    raise Refusal(404, "NoSuchObject", "no such resource")


def find(service, call):
    if call.query.get("curr_schema") != service.settings.schema:
        raise Refusal(404, "NoSuchObject", "ODPS-0422155: Schema not found")
    return service.table(call.path[1]) if call.path[1:] else None


def page(service, call, root, items):
    # A marker is opaque, and may hold any character of base64.
    start = int(call.query.get("marker", "0").removeprefix("+/="))
    end = start + service.settings.page_size
    marker = f"+/={end}" if end < len(items) else ""
    return f"<{root}><Marker>{marker}</Marker>{''.join(items[start:end])}</{root}>", {}


def tables(service, call):
    find(service, call)
    items = [f"<Table><Name>{name}</Name></Table>" for name in sorted(service.tables)]
    return page(service, call, "Tables", items)


def table(service, call):
    found = find(service, call)
    schema, kind = found.describe("isNullable"), ""
    if service.does("names the type of a table"):
        kind = f"<Type>{found.kind}</Type>"
    else:
        schema["isVirtualView"] = found.kind == "VIRTUAL_VIEW"
        schema["isExternal"] = found.kind == "EXTERNAL_TABLE"
    return (
        f"<Table><Name>{found.name}</Name><TableId>{found.id}</TableId>{kind}"
        f'<Schema format="Json">{escape(json.dumps(schema))}</Schema></Table>'
    ), {}


def partitions(service, call):
    found = find(service, call)
    if not found.keys:
        raise Refusal(400, "InvalidParameter", f"{found.name} is not a partitioned table")
    spec = call.query.get("partition")
    under = found.values(sql.levels(spec), whole=False) if spec else ()
    items = []
    for values in sorted(found.partitions):
        if values[: len(under)] == under:
            pairs = zip(found.keys, values, strict=True)
            columns = [f'<Column Name="{key.name}" Value={quoteattr(v)}/>' for key, v in pairs]
            items.append(f"<Partition>{''.join(columns)}</Partition>")
    if under and not items and not service.does("lists a missing partition as nothing"):
        raise Refusal(404, "NoSuchObject", "ODPS-0130141:Partition not found")
    return page(service, call, "Partitions", items)


def submit(service, call):
    task = ElementTree.fromstring(call.body).find("Job/Tasks/SQL")
    hints = json.loads(task.findtext("Config/Property[Name='settings']/Value"))
    service.statements.append(task.findtext("Query"))
    try:
        outcome = sql.Statement(service, task.findtext("Query"), hints)
    except Refusal as refusal:
        outcome = refusal
    name = uuid.uuid4().hex
    service.instances[name] = {"outcome": outcome, "polls": 0}
    return "", {"Location": f"http://{service.host}/api/projects/{PROJECT}/instances/{name}"}


def instance(service, call):
    found = service.instances[call.path[1]]
    found["polls"] += 1
    if found["polls"] == 1 and service.settings.contrary:
        return "<Instance><Status>Running</Status></Instance>", {}
    outcome, task = found["outcome"], ""
    failed = isinstance(outcome, Refusal)
    if "result" in call.query:
        text = outcome.message if failed else outcome.text
        task = f"<Result>{escape(text)}</Result>"
        if service.settings.contrary:
            task = f'<Result Transform="Base64">{base64.b64encode(text.encode()).decode()}</Result>'
    if "result" in call.query or "taskstatus" in call.query:
        status = "Failed" if failed else "Success"
        task = f'<Tasks><Task Type="SQL"><Status>{status}</Status>{task}</Task></Tasks>'
    return f"<Instance><Status>Terminated</Status>{task}</Instance>", {}
