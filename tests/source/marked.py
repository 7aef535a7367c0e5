"""Programs whose lines are named by comments such as `// @size`, so that tests need no line numbers."""

import re
from textwrap import dedent

from tracer.session.places import Frame
from tracer.source import Sources


class Marked:
    def __init__(self, text, file="app.cu", **others):
        texts = {file: text} | {name.replace("_", "."): other for name, other in others.items()}
        self.texts = {name: dedent(each) for name, each in texts.items()}
        self.sources = Sources(self.texts)
        self.places = {
            mark: (name, number)
            for name, each in self.texts.items()
            for number, line in enumerate(each.split("\n"), start=1)
            for mark in re.findall(r"(?://|#) @(\w+)", line)
        }

    def stack(self, *marks):
        return tuple(Frame(file=self.places[mark][0], line=self.places[mark][1]) for mark in marks)

    def marks(self, steps, kind=None):
        """The marked lines among the steps, in order."""
        names = {place: mark for mark, place in self.places.items()}
        found = (names.get((step.file, step.line)) for step in steps if kind in (None, step.kind))
        return list(dict.fromkeys(filter(None, found)))

    def argument(self, *marks, position=0):
        return self.sources.launch(self.stack(*marks), "k").arguments[position]

    def writers(self, *marks):
        return self.marks(self.sources.copy(self.stack(*marks)).source.contents(), "element")
