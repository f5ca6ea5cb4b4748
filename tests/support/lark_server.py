"""A fake of Lark on loopback: the API over HTTP, with faults on request, and the event connection."""

import contextlib
import json
import re
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from lark_oapi.api.im.v1.model import P2ImMessageReceiveV1Data
from lark_oapi.ws.pb.pbbp2_pb2 import Frame
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support import lark_contract
from tests.support.lark_state import APP, BOT, BOT_NAME, ROUTES, SECRET, RefusalError, State

_ENDPOINTS = {name: lark_contract.Endpoint(known.service, name) for name, known in ROUTES.items()}
_LOGIN = lark_contract.Endpoint("auth.v3", "InternalTenantAccessToken")
_GROUPING = r"/open-apis/base/v3/bases/(\w+)/tables/(\w+)/views/(\w+)/group"
# The answer, and whether the request is carried out all the same.
FAULTS = {
    "lost": (None, True),
    "500": ((500, {"code": 2200, "msg": "internal error"}), False),
    "200_error": ((200, {"code": 1255002, "msg": "RpcError"}), False),
    "200_error_after": ((200, {"code": 1255002, "msg": "RpcError"}), True),
    "200_refusal": ((200, {"code": 1254302, "msg": "Permission denied"}), False),
    "200_nothing": ((200, {"code": 0, "data": {"records": []}}), False),
    "garbage": ((200, "<html>"), False),
    "429": ((429, {"code": 99991400, "msg": "request trigger frequency limit"}), False),
    "400_throttled": ((400, {"code": 99991400, "msg": "request trigger frequency limit"}), False),
}


class Lark(State):
    def __init__(self):
        super().__init__()
        self.requests, self.violations, self.tokens = [], [], set()
        self.down, self.reset_seconds, self.checking = False, 0, True
        self._faults, self._lock = [], threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.lark, self.url = self, f"http://127.0.0.1:{self._http.server_port}"
        self._events = self.connection = None
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        if self._events:
            self._events.shutdown()

    def break_next(self, name, how, times=1, after=0):
        """`name` is the SDK's name of a request, of which `after` still go through."""
        self._faults += [(name, None)] * after + [(name, how)] * times

    def writes(self):
        return [name for name in self.requests if name == "SetGrouping" or (name in ROUTES and ROUTES[name].writes)]

    def sent(self):
        return [message for message in self.messages if message["sender"]["id"] == APP]

    def rows(self, kind=None):
        return [cells for cells in self.table().records.values() if kind in (None, cells.get("Work Item Type"))]

    def say(self, sender, text, *, to=(BOT,), reply_to=None, **more):
        """A person's message, which begins with its mentions."""
        text = " ".join([*(f"@_user_{number}" for number in range(1, len(to) + 1)), text])
        if reply_to:
            more |= {"parent_id": reply_to["message_id"], "root_id": reply_to["message_id"]}
        return self.post(sender, "text", {"text": text}, to, **more)

    def answer(self, method, address, token, body):
        """The status and body, or None to drop the connection."""
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        with self._lock:
            try:
                return (503, "down") if self.down else self._route(method, path, query, token, body)
            except RefusalError as refusal:
                return refusal.status, refusal.answer
            except Exception:
                self.violations.append(traceback.format_exc())
                return 500, "the fake is offended"

    def _route(self, method, path, query, token, body):
        if (method, path) == (_LOGIN.method, _LOGIN.path):
            _LOGIN.check_request(query, body)
            self._log_in("Token", body["app_id"], body["app_secret"])
            self.tokens.add(token := self.new("t-dummy"))
            return 200, {"code": 0, "tenant_access_token": token, "expire": 7200}
        if path == "/callback/ws/endpoint":
            self._log_in("Endpoint", body["AppID"], body["AppSecret"])
            return 200, {"code": 0, "data": self._event_endpoint()}
        if token not in self.tokens:
            raise RefusalError(99991663, "Invalid access token for authorization.", 400)
        if path == "/open-apis/bot/v3/info":
            return self._carry_out("BotInfo", lambda: {"bot": {"open_id": BOT, "app_name": BOT_NAME}})
        if view := re.fullmatch(_GROUPING, path):
            return self._carry_out("SetGrouping" if body else "Grouping", lambda: self._group(body, *view.groups()))
        for name, endpoint in _ENDPOINTS.items():
            if method == endpoint.method and (found := re.fullmatch(endpoint.path, path)):
                return self._carry_out(name, lambda: self._checked(name, query, body, found.groupdict()))  # noqa: B023
        raise AssertionError(f"the SDK has no {method} {path}")

    def _log_in(self, name, app, secret):
        self.requests.append(name)
        if (app, secret) != (APP, SECRET):
            raise RefusalError(10014, "app secret invalid")

    def _checked(self, name, query, body, where):
        if self.checking:
            _ENDPOINTS[name].check_request(query, body)
        data = ROUTES[name].handler(self, query, body, **where)
        if self.checking:
            _ENDPOINTS[name].check_answer(data)
        return {"data": data}

    def _carry_out(self, name, act):
        self.requests.append(name)
        fault = next((fault for fault in self._faults if fault[0] == name), None)
        if fault:
            self._faults.remove(fault)
        if not (fault and fault[1]):
            return 200, {"code": 0, "msg": "success", **act()}
        answer, carried_out = FAULTS[fault[1]]
        if carried_out:
            act()
        return answer

    def _group(self, body, base, table, view):
        groups = self.table(base, table).groups
        if body:
            groups[view] = body["group_config"]
        return {"data": groups.get(view, [])}

    # The event connection

    def _event_endpoint(self):
        if not self._events:
            self._events = serve(self._hold, "127.0.0.1", 0)
            threading.Thread(target=self._events.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{self._events.socket.getsockname()[1]}/ws?device_id=1&service_id=1"
        config = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": 120}
        return {"URL": url, "ClientConfig": config}

    def _hold(self, connection):
        connection.confirmed, self.connection = [], connection
        with contextlib.suppress(ConnectionClosed):
            for raw in connection:
                if (frame := Frame.FromString(raw)).payload:
                    connection.confirmed.append(json.loads(frame.payload)["code"])

    def push(self, message):
        """Deliver a message as an event, and return the code of its confirmation, or None after Lark's 3 s."""
        same = {name: message.get(name) for name in ("message_id", "chat_id", "create_time", "parent_id", "root_id")}
        mentions = [each | {"id": {"open_id": each["id"]}} for each in message["mentions"] or ()]
        event = {
            "sender": {"sender_id": {"open_id": message["sender"]["id"]}, "sender_type": "user"},
            "message": same | {"message_type": "text", "content": message["body"]["content"], "mentions": mentions},
        }
        lark_contract.check(event, P2ImMessageReceiveV1Data, "event")
        header = {"event_id": self.new("e"), "event_type": "im.message.receive_v1"}
        payload = json.dumps({"schema": "2.0", "header": header, "event": event}).encode()
        frame = Frame(SeqID=0, LogID=0, service=1, method=1, payload=payload)
        for key, value in {"type": "event", "message_id": "1", "trace_id": "1", "sum": "1", "seq": "0"}.items():
            frame.headers.add(key=key, value=value)
        connection, deadline = self.connection, time.monotonic() + 3
        connection.send(frame.SerializeToString())
        while not connection.confirmed and time.monotonic() < deadline and connection.close_code is None:
            time.sleep(0.005)
        return connection.confirmed.pop() if connection.confirmed else None


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        lark, raw = self.server.lark, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if answer := lark.answer(self.command, self.path, token, json.loads(raw) if raw else None):
            content = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("x-ogw-ratelimit-reset", str(lark.reset_seconds))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *_):
        pass
