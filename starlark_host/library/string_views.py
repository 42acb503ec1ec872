"""The iterable views of strings and bytes. A string's elements are its code points."""

from collections.abc import Iterator
from dataclasses import dataclass

from cuebook.starlark_host.language.attributes import method_of
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import Elements, Value


@dataclass(slots=True, repr=False)
class _View(Elements):
    text: str | bytes
    method: str

    def __repr__(self) -> str:
        return f"{brief(self.text)}.{self.method}()"

    def __len__(self) -> int:
        return len(self.text)

    def __iter__(self) -> Iterator[Value]:
        return map(ord, self.text) if self._gives_numbers() else iter(self.text)  # type: ignore[arg-type]

    def __getitem__(self, index: int) -> Value:
        return ord(self.text[index : index + 1]) if self._gives_numbers() else self.text[index]

    def _gives_numbers(self) -> bool:
        return self.method.endswith("_ords")

    def references(self) -> tuple[Value]:
        return (self.text,)


class _StringElems(_View):
    __slots__ = ()
    type_name = "string.elems"

    def indexable(self) -> bool:
        return True


class _Codepoints(_View):
    __slots__ = ()
    type_name = "string.codepoints"


class _BytesElems(_View):
    __slots__ = ()
    type_name = "bytes.elems"


def _define(kind: type, name: str, view: type[_View]) -> None:
    @method_of(kind, name)
    def make_view(text: str | bytes, thread: Thread, /) -> _View:
        thread.meter.charge(2)
        return view(text, name)


_define(str, "elems", _StringElems)
_define(str, "elem_ords", _StringElems)
_define(str, "codepoints", _Codepoints)
_define(str, "codepoint_ords", _Codepoints)
_define(bytes, "elems", _BytesElems)
