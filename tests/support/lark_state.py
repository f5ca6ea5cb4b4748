"""What the fake of Lark remembers, and how each endpoint changes it. Names are those of the SDK's requests."""

import itertools
import json
import time
import uuid
from types import SimpleNamespace

APP, SECRET, BOT, BOT_NAME = "cli_project", "dummy-secret-of-the-app", "ou_bot", "calc helper"
CHAT, BASE, DOCUMENT = "oc_reviewers", "bascnTheBase", "doxcnTheDocument"
TEXT, NUMBER, CHOICE, CHOICES, DATE, LINK = 1, 2, 3, 4, 5, 15
_CELL_TYPES = {TEXT: str, NUMBER: int | float, CHOICE: str, CHOICES: list, DATE: int, LINK: dict}

ROUTES = {}


class RefusalError(Exception):
    def __init__(self, code, message, status=200):
        self.status, self.answer = status, {"code": code, "msg": message}


def route(service, name, writes=False):
    def register(handler):
        ROUTES[name] = SimpleNamespace(service=service, handler=handler, writes=writes)
        return handler

    return register


class State:
    def __init__(self):
        self.ids = itertools.count(100_000)
        self.members = [f"ou_{n}" for n in range(120)] + ["ou_owner", "ou_reviewer", "ou_reader"]
        self.messages, self.remembered = [], {}
        self.tables, self.blocks, self.boards = {}, [], {}

    def new(self, prefix):
        return f"{prefix}{next(self.ids)}"

    def page(self, items, query, most):
        size, start = int(query.get("page_size", 20)), int(query.get("page_token", 0))
        assert size <= most, "the page is larger than Lark allows"
        more = start + size < len(items)
        return {"items": items[start : start + size] or None, "has_more": more, "page_token": str(start + size)}

    # Chat

    def post(self, sender, kind, content, mentioned, chat=CHAT, ago=0, **more):
        who = {"id": sender, "sender_type": "app" if sender == APP else "user"}
        mentions = [{"key": f"@_user_{n}", "id": m, "name": "chosen name"} for n, m in enumerate(mentioned, 1)]
        time.sleep(0.002)  # Lark orders messages by the millisecond, and no two people are that quick.
        message = {"message_id": self.new("om_"), "chat_id": chat, "sender": who, "msg_type": kind, **more}
        message |= {"create_time": str(int((time.time() - ago) * 1000) + 1), "mentions": mentions or None}
        self.messages.append(message | {"body": {"content": json.dumps(content, ensure_ascii=False)}})
        return self.messages[-1]

    def check_chat(self, chat):
        if chat != CHAT:
            raise RefusalError(230002, f"The bot is not in the chat {chat}.", 400)

    @route("im.v1", "CreateMessage", writes=True)
    def send(self, query, body):
        self.check_chat(body["receive_id"])
        assert (query["receive_id_type"], body["msg_type"]) == ("chat_id", "post") and len(body["uuid"]) <= 50
        if body["uuid"] not in self.remembered:
            [content] = json.loads(body["content"]).values()
            mentions = [element for line in content["content"] for element in line if element["tag"] == "at"]
            mentioned = [element["user_id"] for element in mentions]
            for number, element in enumerate(mentions, 1):
                element["user_id"] = f"@_user_{number}"
            self.remembered[body["uuid"]] = self.post(APP, "post", content, mentioned)
        return self.remembered[body["uuid"]]

    @route("im.v1", "GetMessage")
    def message(self, query, body, message_id):
        return {"items": [message for message in self.messages if message["message_id"] == message_id]}

    @route("im.v1", "ListMessage")
    def history(self, query, body):
        if query["container_id_type"] == "thread":
            return self.page([m for m in self.messages if m.get("thread_id") == query["container_id"]], query, 50)
        self.check_chat(query["container_id"])
        found = [m for m in self.messages if m["chat_id"] == CHAT and not (m.get("thread_id") and m.get("root_id"))]
        found = [m for m in found if int(m["create_time"]) >= int(query["start_time"]) * 1000]
        found.sort(key=lambda m: int(m["create_time"]), reverse=query.get("sort_type") == "ByCreateTimeDesc")
        return self.page(found, query, 50)

    @route("im.v1", "GetChatMembers")
    def chat_members(self, query, body, chat_id):
        self.check_chat(chat_id)
        return self.page([{"member_id": member} for member in self.members], query, 100)

    # Base

    def table(self, app_token=BASE, table_id=None):
        if app_token != BASE or (table_id and table_id not in self.tables):
            raise RefusalError(1254040, "BaseTokenNotFound")
        return self.tables.get(table_id) or next(iter(self.tables.values()), None)

    @route("bitable.v1", "ListAppTable")
    def list_tables(self, query, body, app_token):
        self.table(app_token)
        return self.page([{"table_id": key, "name": table.name} for key, table in self.tables.items()], query, 100)

    @route("bitable.v1", "CreateAppTable", writes=True)
    def add_table(self, query, body, app_token):
        table_id = self.new("tbl")
        self.tables[table_id] = SimpleNamespace(name=body["table"]["name"], fields=[], views=[], records={}, groups={})
        for field in body["table"]["fields"]:
            self.add_field({}, field, app_token=app_token, table_id=table_id)
        return {"table_id": table_id}

    @route("bitable.v1", "ListAppTableField")
    def list_fields(self, query, body, **where):
        return self.page(self.table(**where).fields, query, 100)

    @route("bitable.v1", "CreateAppTableField", writes=True)
    def add_field(self, query, body, **where):
        fields = self.table(**where).fields
        fields.append(body | {"field_id": self.new("fld"), "is_primary": not fields})
        return {"field": fields[-1]}

    @route("bitable.v1", "ListAppTableView")
    def list_views(self, query, body, **where):
        return self.page([view | {"property": None} for view in self.table(**where).views], query, 100)

    @route("bitable.v1", "CreateAppTableView", writes=True)
    def add_view(self, query, body, **where):
        self.table(**where).views.append(view := body | {"view_id": self.new("vew")})
        return {"view": view}

    @route("bitable.v1", "GetAppTableView")
    def view(self, query, body, view_id, **where):
        return {"view": next(view for view in self.table(**where).views if view["view_id"] == view_id)}

    @route("bitable.v1", "PatchAppTableView", writes=True)
    def change_view(self, query, body, **where):
        found = self.view(query, None, **where)
        found["view"].update(body)
        return found

    def shown(self, table, record_ids):
        """Text comes back in pieces, and an empty cell not at all."""
        texts = {field["field_name"] for field in table.fields if field["type"] == TEXT}

        def cell(name, value):
            return [{"type": "text", "text": part} for part in (value[:3], value[3:])] if name in texts else value

        cells = ({n: cell(n, v) for n, v in table.records[key].items() if v is not None} for key in record_ids)
        return [{"record_id": key, "fields": fields} for key, fields in zip(record_ids, cells, strict=True)]

    def check_cells(self, table, records):
        assert 0 < len(records) <= 1000
        types = {field["field_name"]: _CELL_TYPES[field["type"]] for field in table.fields}
        for name, value in (cell for record in records for cell in record["fields"].items()):
            if name not in types:
                raise RefusalError(1254045, "FieldNameNotFound")
            assert value is None or isinstance(value, types[name]), f"{name} cannot hold {value!r}"

    @route("bitable.v1", "SearchAppTableRecord")
    def search(self, query, body, **where):
        table = self.table(**where)
        found = list(table.records)
        if only := body.get("filter"):
            assert only["conjunction"] == "or" and len(only["conditions"]) <= 50
            wanted = [(condition["field_name"], *condition["value"]) for condition in only["conditions"]]
            found = [key for key in found if any(table.records[key].get(name) == value for name, value in wanted)]
        page = self.page(found, query, 500)
        return page | {"items": self.shown(table, page["items"] or [])}

    @route("bitable.v1", "BatchGetAppTableRecord")
    def get_records(self, query, body, **where):
        table = self.table(**where)
        assert len(body["record_ids"]) <= 100
        return {"records": self.shown(table, [key for key in body["record_ids"] if key in table.records])}

    @route("bitable.v1", "BatchCreateAppTableRecord", writes=True)
    def add_records(self, query, body, **where):
        table, token = self.table(**where), query["client_token"]
        assert uuid.UUID(token).version == 4
        self.check_cells(table, body["records"])
        if token not in self.remembered:
            self.remembered[token] = [record | {"record_id": self.new("rec")} for record in body["records"]]
            table.records |= {record["record_id"]: record["fields"] for record in self.remembered[token]}
        return {"records": self.remembered[token]}

    @route("bitable.v1", "BatchUpdateAppTableRecord", writes=True)
    def change_records(self, query, body, **where):
        table = self.table(**where)
        self.check_cells(table, body["records"])
        for record in body["records"]:
            table.records[record["record_id"]] |= record["fields"]
        return body

    @route("bitable.v1", "BatchDeleteAppTableRecord", writes=True)
    def delete_records(self, query, body, **where):
        assert len(body["records"]) <= 500
        for key in body["records"]:
            del self.table(**where).records[key]
        return {"records": [{"record_id": key, "deleted": True} for key in body["records"]]}

    # Documents

    @route("docx.v1", "GetDocumentBlockChildren")
    def children(self, query, body, document_id, block_id):
        if (document_id, block_id) != (DOCUMENT, DOCUMENT):
            raise RefusalError(1770002, "not found", 404)
        return self.page(self.blocks, query, 500)

    @route("docx.v1", "CreateDocumentBlockChildren", writes=True)
    def add_blocks(self, query, body, **where):
        for block in body["children"]:
            if block["block_type"] == 43:
                block["board"]["token"] = self.new("wb")
                self.boards[block["board"]["token"]] = []
            self.blocks.append(block | {"block_id": self.new("blk")})
        return {"children": self.blocks[-len(body["children"]) :]}

    @route("board.v1", "ListWhiteboardNode")
    def nodes(self, query, body, whiteboard_id):
        return {"nodes": self.boards[whiteboard_id]}

    @route("board.v1", "CreatePlantumlWhiteboardNode", writes=True)
    def draw(self, query, body, whiteboard_id):
        node = {"id": self.new("n"), "syntax": {"syntax_type": body["syntax_type"], "code": body["plant_uml_code"]}}
        self.boards[whiteboard_id] = [*(() if body.get("overwrite") else self.boards[whiteboard_id]), node]
        return {"node_id": node["id"]}
