"""Enough of a W&B server to take a run, and a reader for an offline run's file."""

import gzip
import json
import struct
from http.server import BaseHTTPRequestHandler

from wandb.proto.wandb_internal_pb2 import Record

MADE_UP_KEY = "0" * 40


class WandbServer(BaseHTTPRequestHandler):
    """Keeps history rows in `server.rows`, and the runs' settings in `server.upserts`.

    It answers the ids in `server.deleted` with the status `server.refusal`.
    """

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        request = json.loads(body)
        if self.path.endswith("file_stream"):
            history = request.get("files", {}).get("wandb-history.jsonl", {})
            self.server.rows += map(json.loads, history.get("content", []))
            self.answer({})
        elif "upsertBucket" in request["query"] and (
            (name := request["variables"].get("name")) in getattr(self.server, "deleted", ())
        ):
            message = f"run {name} was previously created and deleted; try a new run id"
            self.answer({"errors": [{"message": message}]}, self.server.refusal)
        else:
            self.answer({"data": self.graphql(request["query"], request.get("variables") or {})})

    def graphql(self, query, variables):
        project = {"id": "p", "name": "lit_alt", "entity": {"id": "e", "name": "team"}}
        if "upsertBucket" in query:
            self.server.upserts.append(variables)
            run = {"id": "r", "name": variables.get("name") or "r", "project": project}
            return {"upsertBucket": {"bucket": run, "inserted": True}}
        if "historyTail" in query:
            return {"model": {**project, "bucket": self.stored_run()}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": []}}
        if "viewer" in query:
            return {"viewer": {"id": "u", "entity": "team", "username": "user", "flags": "{}"}}
        return {"serverInfo": {"features": []}}

    def stored_run(self):
        if not (rows := self.server.rows):
            return None
        return {
            "id": "r",
            "name": "r",
            "config": "{}",
            "wandbConfig": '{"t": 1}',
            "summaryMetrics": json.dumps(rows[-1]),
            "historyTail": json.dumps([json.dumps(rows[-1])]),
            "historyLineCount": len(rows),
            "eventsTail": "[]",
            "eventsLineCount": 0,
            "logLineCount": 0,
        }

    def answer(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class DashboardServer(WandbServer):
    """Also keeps saved workspaces in `server.views`, and uploaded files in `server.files`."""

    def graphql(self, query, variables):
        if "upsertView" in query:
            self.server.views.append(variables)
            return {"upsertView": {"view": {"id": "v", "name": variables["name"]}}}
        if "query ArtifactType" in query:
            return {"project": None}
        if "createArtifact(" in query:  # As if it had the table's artifact already.
            artifact = {"id": "a", "state": "COMMITTED", "artifactSequence": {}}
            return {"createArtifact": {"artifact": artifact}}
        if "createRunFiles" in query:
            files = [
                {"name": name, "uploadUrl": f"{self.server.url}/{name}"}
                for name in variables["files"]
            ]
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        return super().graphql(query, variables)

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.answer({})


class FailingWandbServer(WandbServer):
    """Answers with the status in `server.fault`, or hangs until `server.released` is set."""

    def do_POST(self):
        if self.server.fault == "hangs":
            self.server.released.wait()
        elif isinstance(self.server.fault, int):
            self.send_error(self.server.fault)
        else:
            super().do_POST()


def offline_rows(folder):
    """History from a .wandb file: a 7-byte header, then records cut to fit blocks of 32 KiB."""
    (path,) = folder.glob("*.wandb")
    data, position, pending, rows = path.read_bytes(), 7, b"", []
    while position + 7 <= len(data):
        if (room := 32768 - position % 32768) < 7:
            position += room
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # A whole record, or its last piece.
            if items := Record.FromString(pending).history.item:
                rows.append({i.key or i.nested_key[0]: json.loads(i.value_json) for i in items})
            pending = b""
    return rows
