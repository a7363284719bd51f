"""A stand-in for a model that writes and tags texts. It tests the protocol, not quality.

It shuffles words of the examples to write a text, and tags a text as the most similar example.
"""

import json
import re

EXAMPLE = re.compile(r'^\[(.*?)\] .*?("(?:[^"\\]|\\.)*")$', re.MULTILINE)
BRIEF = re.compile(r"^(r\d{3}) \[(.*?)\] (\d+)", re.MULTILINE)
DRAFT = re.compile(r'^(r\d{3}) .*?("(?:[^"\\]|\\.)*")$', re.MULTILINE)
ASKED = re.compile(r"^(r\d{3}) (.*)", re.MULTILINE)
WORD = re.compile(r"\w+")


def is_about_texts(prompt):
    return "the labels of a collection of texts" in prompt


class TextStandIn:
    def __init__(self, prompt, rng):
        self.prompt, self.rng = prompt, rng
        found = EXAMPLE.findall(prompt)
        self.examples = [(labels.split(", "), json.loads(text).split()) for labels, text in found]
        found = re.findall(r"^\[(.*?)\] (.*)", prompt, re.MULTILINE)
        self.rows = [(re.findall(r"[^, ][^,]*", labels), row) for labels, row in found]

    def reply(self, as_json):
        if "Write a new text" in self.prompt:
            answers = {i: self.write(own, int(n)) for i, own, n in BRIEF.findall(self.prompt)}
            lines = [f"{i} {json.dumps(text)}" for i, text in answers.items()]
        else:
            answers = {i: self.tag(row) for i, row in ASKED.findall(self.prompt)}
            lines = [f"{i} {', '.join(labels)}" for i, labels in answers.items()]
        return [json.dumps(answers)] if as_json else lines

    def write(self, labels, n):
        own = [
            w for has, words in self.examples if set(has) & set(labels.split(", ")) for w in words
        ]
        filler = "".join(self.rng.choices("bcdfghjklmnpqrstvwxz", k=12))
        return " ".join([*self.rng.choices(own or labels.split(", "), k=max(1, n - 1)), filler])

    def tag(self, row):
        words = set(WORD.findall(row))
        rows = [(has, words.intersection(WORD.findall(row))) for has, row in self.rows]
        return max(rows, key=lambda found: len(found[1]), default=([], []))[0]
