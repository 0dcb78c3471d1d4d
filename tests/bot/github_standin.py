"""A GitHub on loopback, which checks each request and response against GitHub's OpenAPI description."""

import itertools
import json
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from jsonschema.validators import extend
from openapi_schema_validator import OAS30Validator

ISSUE = "/repos/{owner}/{repo}/issues/{issue_number}"
ROUTES = {
    ("GET", "/user"): "who",
    ("GET", "/repos/{owner}/{repo}/issues"): "list_issues",
    ("PATCH", "/repos/{owner}/{repo}/issues/comments/{comment_id}"): "edit_comment",
    ("DELETE", "/repos/{owner}/{repo}/issues/comments/{comment_id}"): "delete_comment",
    ("GET", ISSUE): "get_issue",
    ("PATCH", ISSUE): "edit_issue",
    ("GET", f"{ISSUE}/comments"): "list_comments",
    ("POST", f"{ISSUE}/comments"): "add_comment",
    ("GET", f"{ISSUE}/events"): "list_events",
    ("POST", f"{ISSUE}/labels"): "add_labels",
    ("DELETE", f"{ISSUE}/labels/{{name}}"): "remove_label",
    ("POST", f"{ISSUE}/assignees"): "assign",
    ("GET", "/repos/{owner}/{repo}/pulls"): "list_pulls",
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}"): "get_pull",
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/files"): "list_files",
}
BOT = "github-actions[bot]"


def match_route(route, method, path):
    return route[0] == method and re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", route[1]), path)


def _all_of(validator, schemas, value, schema):
    """GitHub writes `nullable` beside `allOf` for a reference that may be null."""
    if value is not None or not schema.get("nullable"):
        yield from OAS30Validator.VALIDATORS["allOf"](validator, schemas, value, schema)


Validator = extend(OAS30Validator, {"allOf": _all_of})


class Description:
    """GitHub's published API: its examples fill out the stand-in's answers, and its schemas judge them."""

    def __init__(self, document):
        self.document = document
        self.seen = set()

    def resolve(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.document["components"][kind][name]
        return node

    def example(self, name):
        value = self.document["components"]["examples"][name]["value"]
        return value[0] if isinstance(value, list) else value

    def validate(self, schema, value):
        Validator({"allOf": [schema], "components": self.document["components"]}).validate(value)

    def check(self, route, query, body, status, answer):
        operation = self.document["paths"][route[1]][route[0].lower()]
        parameters = {p["name"]: p["schema"] for p in map(self.resolve, operation.get("parameters", []))}
        for name, value in query.items():
            self.validate(parameters[name], int(value) if parameters[name]["type"] == "integer" else value)
        if body is not None:
            self.validate(operation["requestBody"]["content"]["application/json"]["schema"], body)
        response = self.resolve(operation["responses"][str(status)])
        if answer is not None:
            shown = answer[:2] if isinstance(answer, list) else answer
            self.validate(response["content"]["application/json"]["schema"], shown)
        self.seen.add(route)


class GitHub:
    """One repository. A fault is (method, path's end, status, headers, whether the request takes effect)."""

    repo = "acme/widget"
    bot = BOT

    def __init__(self, url, description):
        self.description = description
        self.issues, self.pulls, self.files = {}, {}, {}
        self.comments, self.events = defaultdict(list), defaultdict(list)
        self.faults, self.requests, self.breaches = [], [], []
        self.assignable = {"ana", "ben"}
        self.next_page_host = None
        self._ids, self._lock = itertools.count(1), threading.Lock()
        self.clock = itertools.count(int(datetime.now(timezone.utc).timestamp()))
        self.url, self.environ = url, {"GITHUB_API_URL": url, "GITHUB_TOKEN": "made-up"}

    def time(self):
        return time.time()

    def _shaped(self, example, **values):
        return {**(self.description.example(example) if self.description else {}), **values}

    def _user(self, login):
        known = self._shaped("issue").get("user", {})
        return {**known, "login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def _now(self):
        return datetime.fromtimestamp(next(self.clock), timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _record(self, number, kind, actor, **more):
        event = {
            "id": next(self._ids),
            "node_id": "E",
            "url": self.url,
            "commit_id": None,
            "commit_url": None,
        }
        event |= {"event": kind, "actor": self._user(actor), "created_at": self._now()}
        self.events[number].append({**event, "performed_via_github_app": None, **more})

    # What people do.

    def open(self, body, title="A problem", by="rita"):
        number = len(self.issues) + 1
        own = {"title": title, "body": body, "user": self._user(by), "created_at": self._now()}
        self.issues[number] = self._shaped("issue", number=number, state="open", locked=False, **own)
        self.issues[number] |= {"labels": [], "assignees": []}
        self.issues[number].pop("pull_request", None)
        return number

    def open_pull(self, paths):
        number = self.open("A change")
        links = dict.fromkeys(("url", "html_url", "diff_url", "patch_url"), self.url)
        self.issues[number]["pull_request"] = links
        return number, self.push(number, paths)

    def push(self, number, paths):
        self.pulls[number] = f"{next(self._ids):x}".ljust(40, "e")
        self.files.setdefault(number, []).extend(self._shaped("diff-entry-items", filename=p) for p in paths)
        return self.pulls[number]

    def edit(self, number, body):
        self.issues[number]["body"] = body

    def say(self, number, body, by):
        own = {"id": next(self._ids), "body": body, "user": self._user(by), "created_at": self._now()}
        self.comments[number].append(self._shaped("issue-comment", **own))
        return self.comments[number][-1]

    def label(self, number, name, by="ana"):
        if name not in self.labels(number):
            self.issues[number]["labels"].append(self._shaped("label", name=name))
            self._record(number, "labeled", by, label={"name": name, "color": "ededed"})

    def unlabel(self, number, name, by="ana"):
        self.issues[number]["labels"] = [x for x in self.issues[number]["labels"] if x["name"] != name]
        self._record(number, "unlabeled", by, label={"name": name, "color": "ededed"})

    def unassign(self, number):
        for user in self.issues[number]["assignees"]:
            self._record(number, "unassigned", "ana", assignee=user, assigner=self._user("ana"))
        self.issues[number]["assignees"] = []

    def set_state(self, number, state, by="ana"):
        self.issues[number]["state"] = state
        self._record(number, "closed" if state == "closed" else "reopened", by)

    def issue(self, number):
        return self.issues[number]

    def labels(self, number):
        return {label["name"] for label in self.issues[number]["labels"]}

    def answers(self, number):
        return [comment for comment in self.comments[number] if comment["user"]["login"] == self.bot]

    # The API.

    def who(self, request):
        return 403, {"message": "Resource not accessible by integration"}

    def list_issues(self, request):
        found = [x for x in self.issues.values() if x["state"] == request["state"]]
        return 200, [issue for issue in found if request["labels"] in self.labels(issue["number"])]

    def get_issue(self, request, number):
        return (200, self.issues[number]) if number in self.issues else (404, {"message": "Not Found"})

    def edit_issue(self, request, number):
        self.set_state(number, request["state"], self.bot)
        return 200, self.issues[number]

    def list_comments(self, request, number):
        return 200, self.comments[number]

    def add_comment(self, request, number):
        assert len(request["body"]) <= 65_536
        return 201, self.say(number, request["body"], self.bot)

    def edit_comment(self, request, comment_id):
        (comment,) = (c for comments in self.comments.values() for c in comments if c["id"] == comment_id)
        comment["body"] = request["body"]
        return 200, comment

    def delete_comment(self, request, comment_id):
        for comments in self.comments.values():
            comments[:] = [comment for comment in comments if comment["id"] != comment_id]
        return 204, None

    def list_events(self, request, number):
        return 200, self.events[number]

    def add_labels(self, request, number):
        for name in request["labels"]:
            self.label(number, name, self.bot)
        return 200, self.issues[number]["labels"]

    def remove_label(self, request, number, name):
        if name not in self.labels(number):
            return 404, {"message": "Label does not exist"}
        self.unlabel(number, name, self.bot)
        return 200, self.issues[number]["labels"]

    def assign(self, request, number):
        self.issues[number]["assignees"] += map(
            self._user, self.assignable.intersection(request["assignees"])
        )
        return 201, self.issues[number]

    def _pull(self, example, number):
        pull = self._shaped(example, number=number, labels=[], requested_teams=[])
        return {**pull, "head": {**pull.get("head", {}), "sha": self.pulls[number]}}

    def list_pulls(self, request):
        return 200, [self._pull("pull-request-simple-items", number) for number in self.pulls]

    def get_pull(self, request, number):
        return 200, self._pull("pull-request", number)

    def list_files(self, request, number):
        return 200, self.files[number]

    def _page(self, path, query, items):
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        following = f"{self.next_page_host or self.url}{path}?{urlencode({**query, 'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return items[(page - 1) * size : page * size], headers

    def _serve(self, method, path, query, body, token):
        for route, name in ROUTES.items():
            if match := match_route(route, method, path):
                words = [int(word) if word.isdecimal() else unquote(word) for word in match.groups()[2:]]
                status, answer = getattr(self, name)(body or query, *words)
                paged = method == "GET" and isinstance(answer, list)
                answer, headers = self._page(path, query, answer) if paged else (answer, {})
                if self.description:
                    self.description.check(route, query, body, status, answer)
                return status, headers, json.dumps(answer) if answer is not None else ""
        raise AssertionError(f"GitHub has no {method} {path}")

    def respond(self, method, target, body, token):
        url = urlsplit(target)
        with self._lock:
            self.requests.append((method, url.path))
            fault = next((f for f in self.faults if f[0] == method and url.path.endswith(f[1])), None)
            try:
                if fault is None or fault[4]:
                    reply = self._serve(method, url.path, dict(parse_qsl(url.query)), body, token)
            except Exception as error:
                self.breaches.append(f"{method} {target}: {str(error)[:600]}")
                return 400, {}, "{}"
            if fault is None:
                return reply
            self.faults.remove(fault)
            return fault[2], fault[3], json.dumps({"message": "a fault of the test's making"})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, token = (
            json.loads(sent or "null"),
            self.headers.get("Authorization", "").removeprefix("Bearer "),
        )
        status, headers, text = self.server.github.respond(self.command, self.path, body, token)
        if status is None:  # the connection drops
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = do_DELETE = handle_request

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.github.time())

    def log_message(self, *args):
        pass


@contextmanager
def serving(kind, *arguments):
    """Serves `kind(url, *arguments)` on loopback, and fails if any request broke GitHub's description."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.github = kind(f"http://127.0.0.1:{server.server_port}", *arguments)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.github
        finally:
            server.shutdown()
    assert not server.github.breaches, server.github.breaches[0]
