"""A chat completions server on loopback that answers from the prompt it receives.

It stands in for a language model in order to test the protocol, and says nothing about quality:
it mixes the example rows to write new ones, and classifies a row by the nearest class.

    with ChatServer() as server:
        OpenAIBackend(base_url=server.url)
"""

import json
import random
import re
import statistics
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.text_stand_in import TextStandIn, is_about_texts

QUOTED = r'"(?:[^"\\]|\\.)*"'
CELL = rf'(?:{QUOTED}|[^,"]*)'
NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.(\d+))?")
ROW_ID = re.compile(r"r+\d{3}")
HTTP_FAULTS = ("429", "500", "timeout", "html", "error body", "broken json")
REPLY_FAULTS = ("null", "refusal", "truncate", "shuffle", "skip", "garble", "chatty", "no usage")


def count_tokens(text):
    return len(re.findall(r"\d{1,3}|[A-Za-z]{1,6}|[^ ]", text))


def prompt_of(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def split(line):
    """The cells as they are written, or none if the line is prose."""
    if not re.fullmatch(rf"{CELL}(?:,(?! ){CELL})+", line):
        return []
    return re.findall(rf"({CELL}),", line + ",")


def plain(cell):
    return json.loads(cell) if cell.startswith('"') else cell


class StandIn:
    """Reads one prompt and writes the lines of its reply."""

    def __init__(self, prompt, rng):
        self.prompt, self.rng = prompt, rng
        self.labelled = "these cells:\n" not in prompt
        if not self.labelled:
            self.read_unlabelled()
        elif shots := re.findall(r"Given that (.*), what is .*\nAnswer: ?(.*)", prompt):
            rows = [[*re.findall(rf" is ({CELL})", given), label] for given, label in shots]
            self.header, self.examples, self.asked = [], rows[:-1], {"": rows[-1][:-1]}
        else:
            header, _, rest = prompt.partition("in CSV:\n")[2].partition("\n")
            self.header, self.examples, self.asked = split(header), [], {}
            for cells in filter(None, map(split, rest.split("\n"))):
                if ROW_ID.fullmatch(cells[0]) and len(self.examples) > 1:
                    self.asked[cells[0]] = cells[1:]
                elif "?" in cells:
                    self.asked[""] = cells
                elif len(cells) == len(self.header) and cells[-1] not in self.header[-2:]:
                    self.examples.append(cells)
        self.columns = list(zip(*self.examples, strict=True))[:-1]
        self.numeric = [self.is_measurement(column) for column in self.columns]
        self.classes = {}
        for row in self.examples:
            self.classes.setdefault(row[-1], []).append(row)

    def read_unlabelled(self):
        """The packaged prompts, which name a class once above its rows."""
        preamble, _, rest = self.prompt.partition("these cells:\n")
        label = re.search(r"^- (.*): the class", preamble, re.MULTILINE)[1]
        header, *blocks = rest.split("\n\n")
        self.header, self.examples, self.asked = split(f"{header},{label}"), [], {}
        target = re.search(rf"believable one where {re.escape(label)} is (.*)\. Suit", rest)
        for first, *lines in (block.split("\n") for block in blocks):
            if first.startswith(lead := f"Where {label} is "):
                self.examples += [split(f"{line},{first[len(lead) : -1]}") for line in lines]
            elif first.endswith(f",{header}"):
                rows = (split(line) for line in lines)
                self.asked = {row[0]: row[1:] + ([target[1]] if target else []) for row in rows}
        if not self.examples:
            self.imagine(preamble.partition("\nIts classes")[2].replace(f"\n{label} is ", "\n"))

    def imagine(self, classes):
        """Examples made up from each class's summaries, or else from another's."""
        found = re.findall(r"^(.*): .* of all rows\n((?:- .*\n)*)", classes, re.MULTILINE)
        for label, own in found:
            lines = (own or max(text for _, text in found)).splitlines()
            summaries = dict(line[2:].split(": ", 1) for line in lines)
            for _ in range(30):
                self.examples.append([*(self.vary(summaries[n]) for n in self.header[:-1]), label])

    def vary(self, summary):
        if numbers := re.findall(r"p\d+=([^ ;]+)", summary):
            low, high = self.rng.sample(numbers, 2)
            if not NUMBER.fullmatch(low):
                return low
            decimals = len(NUMBER.fullmatch(low)[1] or "")
            return f"{self.rng.uniform(float(low), float(high)):.{decimals}f}"
        levels = [part.rpartition(" in ")[0] for part in summary.split("; ")]
        return self.rng.choice([x for x in levels if x not in ("missing", "rarer values")])

    @staticmethod
    def is_measurement(column):
        numbers = [cell for cell in column if NUMBER.fullmatch(cell)]
        return len(set(numbers)) > min(20, len(column) / 2)

    def reply(self, as_json):
        if not self.examples:
            return ["I see no table here."]
        if wanted := re.search(r"Write (\d+) new rows where (.*)\.$", self.prompt, re.MULTILINE):
            label = wanted[2].removeprefix(f"{self.header[-1]} is ")
            rows = [self.fill(["?"] * len(self.columns) + [label]) for _ in range(int(wanted[1]))]
            if as_json:
                return ['{"rows": [', *self.listed(self.named(row[:-1]) for row in rows), "]}"]
            return [",".join(row if self.labelled else row[:-1]) for row in rows]
        if "moves the log odds" in self.prompt:
            point = json.dumps({"column": plain(self.header[0]), "value": "NA", "effect": 0})
            return [point if as_json else f"{self.header[0]},,0"]
        if "Rank the columns" in self.prompt:
            return self.rng.sample(self.header[:-1], len(self.columns))
        imputing = any("?" in cells for cells in self.asked.values())
        if "" in self.asked and imputing:
            return [",".join(self.header), ",".join(self.fill(self.asked[""]))]
        if "" in self.asked:
            return [self.predict(self.asked[""])[0]]
        answers = {}
        for row_id, cells in self.asked.items():
            if imputing:
                filled = zip(self.fill(cells), cells, strict=True)
                new = [value if cell == "?" else None for value, cell in filled]
                answers[row_id] = self.named(new) if as_json else [v for v in new if v is not None]
            else:
                label, percent = self.predict(cells)
                prediction = json.dumps({"class": plain(label), "confidence": percent})
                answers[row_id] = prediction if as_json else [label, str(percent)]
        if as_json:
            return ["{", *self.listed(f'"{k}": {value}' for k, value in answers.items()), "}"]
        return [",".join([row_id, *cells]) for row_id, cells in answers.items()]

    @staticmethod
    def listed(items):
        return ",\n".join(items).split("\n")

    def named(self, cells):
        pairs = zip(self.header, cells, strict=False)
        return json.dumps({plain(name): plain(cell) for name, cell in pairs if cell is not None})

    def fill(self, cells):
        examples = self.classes[cells[-1]]
        return [self.draw(i, examples) if cell == "?" else cell for i, cell in enumerate(cells)]

    def draw(self, i, examples):
        own, other = self.rng.choice(examples)[i], self.rng.choice(self.columns[i])
        if not (self.numeric[i] and NUMBER.fullmatch(own) and NUMBER.fullmatch(other)):
            return own if self.rng.random() < 0.9 else other
        decimals = max(len(NUMBER.fullmatch(cell)[1] or "") for cell in (own, other))
        return f"{float(own) + self.rng.random() / 4 * (float(other) - float(own)):.{decimals}f}"

    def predict(self, cells):
        """The nearest class, and how sure of it to sound."""
        if not hasattr(self, "distances"):
            self.distances = {
                label: [self.distance(i, rows) for i in range(len(self.columns))]
                for label, rows in self.classes.items()
            }
        totals = {
            label: sum(distance(cell) for distance, cell in zip(distances, cells, strict=True))
            for label, distances in self.distances.items()
        }
        best, second = sorted(totals.values())[:2]
        return min(totals, key=totals.get), min(99, 51 + round(20 * (second - best)))

    def distance(self, i, rows):
        own = [row[i] for row in rows]
        numbers = [float(cell) for cell in own if NUMBER.fullmatch(cell)]
        if not (self.numeric[i] and numbers):
            return lambda cell: 1 - own.count(cell) / len(own)
        every = [float(cell) for cell in self.columns[i] if NUMBER.fullmatch(cell)]
        centre, spread = statistics.fmean(numbers), (max(every) - min(every)) / 4 or 1
        return lambda cell: abs(float(cell) - centre) / spread if NUMBER.fullmatch(cell) else 0


class ChatServer:
    """Serves inside a `with` block. `requests` and `headers` record what arrived.

    `faults` are applied in turn, each to the first arrival of one request; None is no fault.
    `context` is the window in tokens, `refuses` are parameters that get a 400, and `intercept`
    takes a request and may return (status, body, headers) to send instead of the answer.
    `pages` has the JSON, or a function that gives it, for other paths, which `visited` records.
    `drip` is the pause in seconds after each byte of a response.
    """

    def __init__(
        self,
        latency=0.0,
        faults=(),
        context=None,
        refuses=(),
        intercept=None,
        count=count_tokens,
        model=StandIn,
        pages=None,
        drip=0.0,
    ):
        self.pages, self.visited, self.drip = pages or {}, [], drip
        self.latency, self.faults, self.context, self.refuses = latency, faults, context, refuses
        self.intercept, self.count, self.model = intercept, count, model
        self.requests, self.headers, self.injected = [], [], []
        self.most_in_flight = self._in_flight = 0
        self._seen, self._lock, self._closing = set(), threading.Lock(), threading.Event()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.chat = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]

    def respond(self, request, headers):
        start, identity = time.monotonic(), f"{request.get('seed')} {prompt_of(request)}"
        with self._lock:
            self.requests.append(request)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            fault = None
            if self.faults and identity not in self._seen:
                fault = self.faults[len(self._seen) % len(self.faults)]
                self._seen.add(identity)
                self.injected.append(fault)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            response = self.intercept(request) if self.intercept else None
            response = response or self._fail(request, fault)
            response = response or self._complete(request, fault, random.Random(identity))
            self._closing.wait(self.latency - (time.monotonic() - start))
            return response
        finally:
            with self._lock:
                self._in_flight -= 1

    def _fail(self, request, fault):
        for name in self.refuses:
            if name in request:
                return failure(400, f"Unsupported: '{name}'.", "unsupported_parameter", param=name)
        if self.context and self.count(prompt_of(request)) + _limit(request) > self.context:
            return failure(400, "That is too much for this model.", "context_length_exceeded")
        if fault == "timeout":
            self._closing.wait(60)
        return {
            "429": failure(429, "Slow down.", "rate_limit_exceeded", {"retry-after-ms": "10"}),
            "500": failure(500, "Something broke."),
            "html": (200, "<html><body>Please sign in</body></html>", {}),
            "error body": (200, {"error": {"message": "The upstream server is busy."}}, {}),
            "broken json": (200, '{"choices": [', {"Content-Type": "application/json"}),
        }.get(fault)

    def _complete(self, request, fault, rng):
        prompt = prompt_of(request)
        model = TextStandIn if is_about_texts(prompt) else self.model
        lines = model(prompt, rng).reply("Reply with JSON" in prompt)
        text, finish = "\n".join(_damage(lines, fault, rng)), "stop"
        share = 0.6 if fault == "truncate" else _limit(request) / max(1, self.count(text))
        if share < 1:
            text, finish = text[: int(share * len(text))], "length"
        message = {"role": "assistant", "content": None if fault in ("null", "refusal") else text}
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        usage = {"prompt_tokens": self.count(prompt) + 7, "completion_tokens": self.count(text)}
        body = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
        return 200, body | {"usage": None if fault == "no usage" else usage}, {}


def failure(status, message, code=None, headers=None, **fields):
    """An error response in OpenAI's shape."""
    return status, {"error": {"message": message, "code": code, **fields}}, headers or {}


def completion(text, finish="stop", **fields):
    """A successful response with the given text."""
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}], **fields}, {}


def _limit(request):
    return request.get("max_tokens") or request.get("max_completion_tokens") or 10**6


def _damage(lines, fault, rng):
    if fault == "shuffle":
        return rng.sample(lines, len(lines))
    if fault == "skip":
        return lines[::2]
    if fault == "chatty":
        numbered = [f"{number}. {line}" for number, line in enumerate(lines, 1)]
        return ["Sure, here you go:", "```csv", *numbered, "```", "Anything else?"]
    if fault == "garble":
        wrong = [",-99999", ",nonsense", ",1,2", ""]
        return [re.sub(r",[^,]*", rng.choice(wrong), line, count=1) for line in lines]
    return lines


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):  # a client that timed out or was killed
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        chat = self.server.chat
        chat.visited.append(self.path)
        page = chat.pages.get(self.path)
        self.answer(404 if page is None else 200, page() if callable(page) else page or {}, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0].endswith("/chat/completions"):
            self.answer(*self.server.chat.respond(request, self.headers))
        else:
            self.do_GET()

    def answer(self, status, body, headers):
        kind = "text/html" if isinstance(body, str) else "application/json"
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        if "Content-Length" in headers:  # a promise of more than comes
            self.close_connection = True
        else:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        chat = self.server.chat
        while chat.drip and content and not chat._closing.wait(chat.drip):
            self.wfile.write(content[:1])
            content = content[1:]
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
