"""Small servers on loopback: files over HTTP, and the part of Google's JSON API that gcsfs uses."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit


@contextmanager
def serving(handler, **settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        vars(server).update(settings, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_range(self, content):
        if "Range" not in self.headers:
            return self.reply(200, content)
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"])
        if not span or int(span[1]) >= len(content):
            return self.reply(416)
        return self.reply(206, content[int(span[1]) : int(span[2] or len(content)) + 1])


class Files(Handler):
    """The server's `folder`, with no listings, and with ranges if it has `ranges`."""

    def do_GET(self):
        path = self.server.folder / unquote(self.path).lstrip("/")
        if not path.is_file():
            return self.reply(404)
        content = path.read_bytes()
        return self.send_range(content) if self.server.ranges else self.reply(200, content)

    do_HEAD = do_GET


class GoogleStorage(Handler):
    """One bucket, whose `objects` and `uploads` are the server's."""

    def parse(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        return [unquote(part) for part in url.path.partition("/b/bucket/o")[2].split("/")[1:]]

    def record(self, key):
        return {"name": key, "bucket": "bucket", "size": str(len(self.server.objects[key]))}

    def do_GET(self):
        key, objects = "/".join(self.parse()), self.server.objects
        if key and key not in objects:
            return self.reply(404)
        if key:
            media = self.query.get("alt") == "media"
            return self.send_range(objects[key]) if media else self.reply(200, self.record(key))
        prefix = self.query.get("prefix", "")
        rests = [key[len(prefix) :] for key in sorted(objects) if key.startswith(prefix)]
        deep = {rest for rest in rests if "/" in rest and self.query.get("delimiter")}
        prefixes = sorted({f"{prefix}{rest.partition('/')[0]}/" for rest in deep})
        items = [self.record(prefix + rest) for rest in rests if rest not in deep]
        return self.reply(200, {"kind": "storage#objects", "items": items, "prefixes": prefixes})

    def do_DELETE(self):
        self.reply(404 if self.server.objects.pop("/".join(self.parse()), None) is None else 204)

    def do_POST(self):
        parts, objects = self.parse(), self.server.objects
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "rewriteTo" in parts:
            objects[parts[-1]] = objects[parts[0]]
            return self.reply(200, {"done": True})
        if self.query["uploadType"] == "resumable":
            key = json.loads(body)["name"]
            self.server.uploads[key] = b""
            more = f"/upload/storage/v1/b/bucket/o?uploadType=more&name={quote(key)}"
            return self.reply(200, Location=self.server.url + more)
        if self.query["uploadType"] == "more":
            key = self.query["name"]
            content = self.server.uploads[key] = self.server.uploads[key] + body
            if self.headers["Content-Range"].endswith("/*"):
                return self.reply(308, Range=f"bytes=0-{len(content) - 1}")
        else:
            end = f"\n--{self.headers.get_boundary()}--".encode()
            _, described, content = body.removesuffix(end).split(b"\n\n", 2)
            key = json.loads(described.partition(b"\n")[0])["name"]
            if "ifGenerationMatch" in self.query and key in objects:
                return self.reply(412)
        objects[key] = content
        return self.reply(200, self.record(key))
