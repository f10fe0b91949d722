"""Widgets and components whose values live in the screen's own state.

Streamlit calls callbacks in no fixed order, and drops those of a run that a quicker input
interrupts. So each run compares the widgets with what they last held, and only then acts on a
button: Save always saves all that was entered before it.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

import streamlit as st

from dugong_core.errors import DugongError, explain
from dugong_core.web.widgets import plain

_ABSENT = object()


@dataclass
class _Binding:
    read: Callable[[], Any]
    last: object
    change: Callable[[Any], object]


@dataclass
class _Inputs:
    bindings: dict[object, _Binding] = field(default_factory=dict)
    pressed: list[Callable[[], object]] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


def take_input() -> None:
    """Act on what the user has entered since the last run, and then on what they pressed."""
    inputs = _inputs()
    with inputs.lock:
        for binding in list(inputs.bindings.values()):
            value = binding.read()
            if value is not _ABSENT and value != binding.last:
                binding.last = value
                safely(binding.change)(value)
        while inputs.pressed:
            safely(inputs.pressed.pop(0))()


def bound(key: str, value: object, change: Callable[[Any], object]) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and call `change` with what the user enters."""
    read = partial(st.session_state.get, key, _ABSENT)
    if read() != value:
        st.session_state[key] = value
    _inputs().bindings[key] = _Binding(read, value, change)
    return {"key": key}


def one_of(key: str, value: object, change: Callable[[Any], object]) -> dict[str, Any]:
    """`bound`, for a segmented control that always has a choice.

    If the run that first drew it was cut short, the browser reports None, which nobody chose.
    """
    return {**bound(key, value, lambda new: new is None or change(new)), "required": True}


def heard(key: str, name: str, handle: Callable[[Any], object]) -> dict[str, Any]:
    """The argument that calls `handle` with what a component passes to assets/sources/tell.js."""

    def read() -> object:
        return (st.session_state.get(key) or {}).get(name) or _ABSENT

    _inputs().bindings[key, name] = _Binding(read, read(), lambda told: handle(told["value"]))
    return {f"on_{name}_change": lambda: None}


def pressing(action: Callable[..., object], *arguments: object) -> Callable[[], None]:
    """A button's callback, for an action that must follow the user's other input."""
    return partial(_inputs().pressed.append, partial(action, *arguments))


def safely(action: Callable[..., object]) -> Callable[..., None]:
    """An action whose refusal is shown briefly, and leaves the screen standing."""

    @wraps(action)
    def attempt(*arguments: Any) -> None:
        try:
            action(*arguments)
        except (DugongError, OSError) as error:
            st.toast(plain(explain(error)), duration="long")

    return attempt


def _inputs() -> _Inputs:
    return st.session_state.setdefault("sources_inputs", _Inputs())
