"""As much of the Hub's HTTP interface as its client needs, on loopback. It remembers every byte that it is sent."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_StandInToken0123456789abcdefghijkl"
OWNER = "lab"
_REPO = r"(?P<name>[\w.-]+/[\w.-]+?)"
_API = rf"/api/(?P<kind>model|dataset)s/{_REPO}"
_SITE = rf"/(?:(?P<kind>dataset)s/)?{_REPO}"


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})
    messages: list = field(default_factory=list)

    @property
    def files(self):
        return self.commits[self.branches["main"]]

    def commit(self, files, message="", branch="main"):
        sha = hashlib.sha1(repr((id(self), len(self.commits), sorted(files.items()))).encode()).hexdigest()
        self.commits[sha], self.branches[branch] = files, sha
        self.messages.append(message)
        return sha


class Refusal(Exception):
    pass


class StandIn(ThreadingHTTPServer):
    """`faults` maps a pattern for "METHOD /path" to a status to answer with, or to "drop" to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.repos, self.objects, self.faults, self.requests, self.received = {}, {}, {}, [], []

    def repo(self, name, kind="model"):
        return self.repos[kind, name]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def _serve(self):
        hub = self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {unquote(urlsplit(self.path).path)}"
        hub.requests.append(request)
        hub.received += [unquote(self.path).encode(), self.body]
        fault = next((fault for pattern, fault in hub.faults.items() if re.search(pattern, request)), None)
        if fault == "drop":
            return
        try:
            if fault:
                raise Refusal(fault, "")
            for pattern, route in _ROUTES.items():
                if found := re.fullmatch(pattern, request):
                    return self._reply(200, *route(self, **found.groupdict()))
            raise Refusal(404, "")
        except Refusal as refusal:
            status, code, *commit = refusal.args
            self._reply(
                status, {"error": code}, {"X-Error-Code": code} | dict(zip(["X-Repo-Commit"], commit, strict=False))
            )

    do_GET = do_HEAD = do_POST = do_PUT = _serve

    def _reply(self, status, content, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        if status == 200 and (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            status, content = 206, content[int(wanted[1]) : int(wanted[2] or len(content)) + 1]
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def _authorise(self):
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "")

    def _repo(self, kind, name):
        repo = self.server.repos.get((kind or "model", name))
        if repo is None or repo.private or self.command == "POST":
            self._authorise()
        if repo is None:
            raise Refusal(404, "RepoNotFound")
        return repo

    def _at(self, kind, name, revision):
        repo = self._repo(kind, name)
        sha = repo.branches.get(revision or "main", revision)
        if sha not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha, repo.commits[sha]

    def create(self):
        self._authorise()
        asked = json.loads(self.body)
        kind, name = asked.get("type") or "model", f"{asked.get('organization') or OWNER}/{asked['name']}"
        self.server.repos.setdefault((kind, name), Repo(asked.get("visibility") == "private"))
        return ({"url": f"{self.server.url}/{'datasets/' * (kind == 'dataset')}{name}"},)

    def validate(self):
        return ({},)

    def info(self, kind, name, revision):
        sha, files = self._at(kind, name, revision)
        siblings = [{"rfilename": path} for path in files]
        return ({"id": name, "sha": sha, "private": self._repo(kind, name).private, "siblings": siblings},)

    def _entries(self, files):
        folders = {path.rpartition("/")[0] for path in files} - {""}
        return [{"type": "directory", "path": path, "oid": "0"} for path in sorted(folders)] + [
            {"type": "file", "path": path, "size": len(content), "oid": _git_id(content)}
            for path, content in files.items()
        ]

    def tree(self, kind, name, revision, folder):
        sha, files = self._at(kind, name, revision)
        folder, deep = folder or "", "recursive=true" in self.path.lower()
        inside = [entry for entry in self._entries(files) if entry["path"].startswith(folder and f"{folder}/")]
        if folder and not inside:
            raise Refusal(404, "EntryNotFound", sha)
        return ([entry for entry in inside if deep or entry["path"].rpartition("/")[0] == folder],)

    def paths_info(self, kind, name, revision):
        asked = [unquote(pair.partition("=")[2]) for pair in self.body.decode().split("&")]
        return ([entry for entry in self._entries(self._at(kind, name, revision)[1]) if entry["path"] in asked],)

    def branch(self, kind, name, branch):
        repo = self._repo(kind, name)
        repo.branches.setdefault(branch, repo.branches["main"])
        return ({},)

    def preupload(self, kind, name):
        self._repo(kind, name)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = ["lfs" if path.endswith((".parquet", ".safetensors", ".bin")) else "regular" for path in paths]
        return (
            {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in zip(paths, modes, strict=True)]},
        )

    def batch(self, kind, name):
        self._repo(kind, name)
        objects = json.loads(self.body)["objects"]
        for one in objects:
            one["actions"] = {"upload": {"href": f"{self.server.url}/objects/{one['oid']}"}}
        return ({"transfer": "basic", "objects": objects},)

    def store(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "")
        self.server.objects[oid] = self.body
        return ({},)

    def commit(self, kind, name, revision):
        files, message = dict(self._at(kind, name, revision)[1]), ""
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            match line["key"]:
                case "header":
                    message = value["summary"]
                case "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                    self.server.received.append(files[value["path"]])
                case "lfsFile":
                    files[value["path"]] = self.server.objects[value["oid"]]
                case "deletedFile":
                    del files[value["path"]]
        sha = self._repo(kind, name).commit(files, message, revision)
        url = f"{self.server.url}/{'datasets/' * (kind == 'dataset')}{name}/commit/{sha}"
        return ({"commitUrl": url, "commitOid": sha},)

    def resolve(self, kind, name, revision, path):
        sha, files = self._at(kind, name, revision)
        if path not in files:
            raise Refusal(404, "EntryNotFound", sha)
        return files[path], {"X-Repo-Commit": sha, "ETag": f'"{_git_id(files[path])}"'}


def _git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


_ROUTES = {
    "POST /api/repos/create": _Handler.create,
    "POST /api/validate-yaml": _Handler.validate,
    rf"GET {_API}(?:/revision/(?P<revision>[^/]+))?": _Handler.info,
    rf"GET {_API}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.*))?": _Handler.tree,
    rf"POST {_API}/paths-info/(?P<revision>[^/]+)": _Handler.paths_info,
    rf"POST {_API}/branch/(?P<branch>[^/]+)": _Handler.branch,
    rf"POST {_API}/preupload/[^/]+": _Handler.preupload,
    rf"POST {_SITE}\.git/info/lfs/objects/batch": _Handler.batch,
    r"PUT /objects/(?P<oid>\w+)": _Handler.store,
    rf"POST {_API}/commit/(?P<revision>[^/]+)": _Handler.commit,
    rf"(?:GET|HEAD) {_SITE}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": _Handler.resolve,
}
