"""The GitHub stand-in with an app installed: several repositories, and tokens that are checked and expire."""

import base64
import json
import re
import time
from datetime import datetime, timezone

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from .github_standin import GitHub, match_route

APP_ROUTES = {
    ("GET", "/repos/{owner}/{repo}/installation"): "find_installation",
    ("GET", "/app/installations"): "list_installations",
    ("POST", "/app/installations/{installation_id}/access_tokens"): "create_token",
    ("GET", "/installation/repositories"): "list_repositories",
}
CLIENT_ID = "Iv23madeUp"
LOGIN = "triage-app[bot]"


def pem(key, encryption=None):
    """A private key in PKCS#1, as GitHub hands it out."""
    encryption = encryption or serialization.NoEncryption()
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, encryption).decode()


def _decoded(part):
    return base64.urlsafe_b64decode(part + "==")


class GitHubWithApp(GitHub):
    """An installation for each owner. `ahead` is the seconds by which GitHub's clock is ahead."""

    def __init__(self, url, description, key):
        super().__init__(url, description)
        self.public_key = key.public_key()
        self.environ = {"GITHUB_API_URL": url, "NOXRIG_BOT_APP_ID": CLIENT_ID, "NOXRIG_BOT_APP_KEY": pem(key)}
        self.repos, self.installations, self.tokens = {}, {}, {}
        self.ahead, self.refusals = 0, []

    def time(self):
        return time.time() + self.ahead

    def install(self, name, permissions=None, **properties):
        repo = self.repos[name] = GitHub(self.url, self.description)
        repo.repo, repo.bot, repo.properties = name, LOGIN, properties
        granted = permissions or {"issues": "write", "pull_requests": "write", "contents": "read"}
        own = {
            "account": None,
            "id": len(self.installations) + 1,
            "permissions": {**granted, "metadata": "read"},
        }
        shaped = self._shaped("installation", **own, app_slug=LOGIN.removesuffix("[bot]"), suspended_at=None)
        self.installations.setdefault(name.partition("/")[0], shaped)
        return repo

    def _is_the_apps(self, token):
        """Checks a JSON Web Token by the rules of GitHub's "Generating a JSON Web Token", without PyJWT."""
        try:
            header, claims, signature = token.split(".")
            signed = f"{header}.{claims}".encode()
            self.public_key.verify(_decoded(signature), signed, padding.PKCS1v15(), hashes.SHA256())
        except (InvalidSignature, ValueError):
            return False
        header, claims, now = json.loads(_decoded(header)), json.loads(_decoded(claims)), self.time()
        in_time = claims["iat"] <= now < claims["exp"] <= now + 600
        return header["alg"] == "RS256" and claims["iss"] == CLIENT_ID and in_time

    def find_installation(self, request, owner, name):
        if f"{owner}/{name}" not in self.repos:
            return 404, {"message": "Not Found"}
        return 200, self.installations[owner]

    def list_installations(self, request):
        return 200, list(self.installations.values())

    def create_token(self, request, number):
        ((owner, installation),) = (x for x in self.installations.items() if x[1]["id"] == int(number))
        if installation["suspended_at"]:
            return 403, {"message": "This installation has been suspended"}
        granted = installation["permissions"]
        permissions = request.get("permissions") or granted
        assert all(granted.get(name) in (level, "write") for name, level in permissions.items())
        repos = [f"{owner}/{name}" for name in request.get("repositories", ())]
        token, end = f"ghs_1_madeUp{next(self._ids)}", self.time() + 3600
        self.tokens[token] = {
            "repos": repos or [name for name in self.repos if name.startswith(f"{owner}/")],
            "permissions": dict(permissions),
            "end": end,
        }
        stamp = datetime.fromtimestamp(end, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        return 201, {"token": token, "expires_at": stamp, "permissions": permissions}

    def list_repositories(self, request, grant):
        example = self._shaped("repository-paginated-2").get("repositories", [{}])[0]
        usual = {**example, "archived": False, "has_issues": True}
        found = [{**usual, "full_name": name, **self.repos[name].properties} for name in grant["repos"]]
        return 200, {"total_count": len(found), "repositories": found}

    def _refuse(self, status, path):
        self.refusals.append((status, path))
        return status, {}, json.dumps({"message": "refused"})

    def _serve_app(self, route, query, body, *words):
        status, answer = getattr(self, APP_ROUTES[route])(body or query, *words)
        headers = {}
        if route[1] == "/installation/repositories":
            answer["repositories"], headers = self._page(route[1], query, answer["repositories"])
        if self.description:
            shown = {**answer, "repositories": answer["repositories"][:1]} if headers else answer
            self.description.check(route, query, body, status, shown)
        return status, headers, json.dumps(answer)

    def _serve(self, method, path, query, body, token):
        route = next((route for route in APP_ROUTES if match_route(route, method, path)), None)
        if route and route[1] != "/installation/repositories":
            if not self._is_the_apps(token):
                return self._refuse(401, path)
            return self._serve_app(route, query, body, *match_route(route, method, path).groups())
        grant = self.tokens.get(token)
        if grant is None or grant["end"] <= self.time():
            return self._refuse(401, path)
        if route:
            return self._serve_app(route, query, body, grant)
        name, kind = re.match(r"/repos/([^/]+/[^/]+)/(\w+)", path).groups()
        if name not in grant["repos"]:
            return self._refuse(404, path)
        level = grant["permissions"].get("pull_requests" if kind == "pulls" else "issues")
        if level != "write" and not (level and method == "GET"):
            return self._refuse(403, path)
        return self.repos[name]._serve(method, path, query, body, token)
