"""What each stream is called: its variable, where one line made it alone, or else a number."""

import re
from collections import Counter
from functools import cached_property

from tracer.graph.records import Records
from tracer.session.ledger import Event
from tracer.session.places import Place

_CREATION = re.compile(r"StreamCreate\w*\(\s*&\s*([\w.]+)\s*[,)]")


class StreamNames:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._numbers: dict[object, int] = {}

    def label(self, event: Event) -> str:
        """A word or two, as for a column."""
        stream = self._records.order.stream_given_to(event)
        if stream.is_legacy:
            return "default"
        if stream.thread:
            return f"default of thread {stream.thread}"
        key = stream.handle, stream.created and stream.created.number
        return self.variable(event) or f"stream {self._numbers.setdefault(key, len(self._numbers) + 1)}"

    def phrase(self, event: Event) -> str:
        stream = self._records.order.stream_given_to(event)
        if stream.is_legacy:
            return "the default stream"
        if stream.thread:
            return f"the default stream of thread {stream.thread}"
        if name := self.variable(event):
            return f"`{name}`" if "stream" in name.lower() else f"stream `{name}`"
        return self.label(event)

    def variable(self, event: Event) -> str | None:
        places, created = self._records.places, self._records.order.stream_given_to(event).created
        if created is None:
            return None
        named = _CREATION.findall(places.line_text(place := places.host(created)))
        return named[0] if len(named) == 1 and self._made_at[place] == 1 else None

    @cached_property
    def _made_at(self) -> Counter[Place]:
        return Counter(map(self._records.places.host, self._records.order.creations))
